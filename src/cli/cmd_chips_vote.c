// `gpuguard chips vote CHIP... -o CHIP`
#include <stdlib.h>

#include "cli/chips_options.h"
#include "cli/commands.h"
#include "cli/output.h"

#define USAGE "CHIP CHIP... -o CHIP"

int chips_vote(int argc, char **argv) {
  g_auto(ChipsOptions) options = {.output_kind = GG_CHIPS_FILE_CHIP};
  gboolean overwrite = false;
  const GOptionEntry own[] = {
      {"overwrite", 0, 0, G_OPTION_ARG_NONE, &overwrite, "Replace an earlier chip", NULL}, {0}};
  if (!chips_options_parse(&options, CHIPS_USES_OUTPUT, USAGE, own, &argc, &argv))
    return EXIT_TROUBLE;
  if (argc < 3) return trouble("name at least two chips: %s " USAGE, g_get_prgname());
  if (!chips_check_files(&options, NULL, 0, argv + 1, NULL)) return EXIT_TROUBLE;
  if (!overwrite && !chips_check_unused(options.output)) return EXIT_TROUBLE;
  gg_chips_error error;
  g_autoptr(GPtrArray) chips = chips_read_all(argv + 1, &error);
  g_autoptr(gg_chip) vote =
      chips ? gg_chip_vote((const gg_chip *const *)chips->pdata, chips->len, &error) : NULL;
  char *text = vote ? gg_chip_export(vote, GG_CHIP_TEXT, NULL, &error) : NULL;
  int status = text ? chips_send(options.output, text) : trouble("%s", error.message);
  free(text);
  return status;
}
