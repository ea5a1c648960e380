// `gpuguard chips export CHIP --format FORMAT`
#include <stdlib.h>
#include <string.h>

#include "cli/chips_options.h"
#include "cli/commands.h"
#include "cli/output.h"

#define USAGE "CHIP --format c|verilog|blif|dot|rules"

// Each is a value of --format and a file ending.
static const struct {
  const char *name;
  gg_chip_format format;
} FORMATS[] = {
    {"c", GG_CHIP_C},       {"verilog", GG_CHIP_VERILOG}, {"v", GG_CHIP_VERILOG},
    {"blif", GG_CHIP_BLIF}, {"dot", GG_CHIP_DOT},         {"graphviz", GG_CHIP_DOT},
    {"gv", GG_CHIP_DOT},    {"rules", GG_CHIP_RULES},     {"txt", GG_CHIP_RULES},
};

static bool choose_format(const ChipsOptions *options, gg_chip_format *format) {
  const char *dot = options->output ? strrchr(options->output, '.') : NULL;
  const char *name = options->format ? options->format : dot ? dot + 1 : "";
  for (size_t i = 0; i < G_N_ELEMENTS(FORMATS); i++) {
    *format = FORMATS[i].format;
    if (g_ascii_strcasecmp(name, FORMATS[i].name) == 0) return true;
  }
  return false;
}

int chips_export(int argc, char **argv) {
  g_auto(ChipsOptions) options = {0};
  g_autofree char *name = NULL;
  gboolean raw = false;
  const GOptionEntry own[] = {
      {"name", 0, 0, G_OPTION_ARG_STRING, &name, "The function or module (default: chip)", "NAME"},
      {"raw", 0, 0, G_OPTION_ARG_NONE, &raw, "C and Verilog take the columns' values, not bits",
       NULL},
      {0}};
  if (!chips_options_parse(&options, CHIPS_USES_FORMAT, USAGE, own, &argc, &argv))
    return EXIT_TROUBLE;
  if (argc != 2) return trouble("name one chip: %s " USAGE, g_get_prgname());
  if (!chips_check_files(&options, NULL, 0, argv + 1, NULL)) return EXIT_TROUBLE;
  gg_chip_format format;
  if (!choose_format(&options, &format))
    return trouble("--format must be c, verilog, blif, dot or rules");
  if (raw && format != GG_CHIP_C && format != GG_CHIP_VERILOG)
    return trouble("--raw is for C and Verilog");
  if (raw) format = format == GG_CHIP_C ? GG_CHIP_C_RAW : GG_CHIP_VERILOG_RAW;
  gg_chips_error error;
  g_autoptr(gg_chip) chip = gg_chip_read(argv[1], &error);
  char *text = chip ? gg_chip_export(chip, format, name, &error) : NULL;
  int status = text ? chips_send(options.output, text) : trouble("%s", error.message);
  free(text);
  return status;
}
