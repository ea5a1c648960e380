// `gpuguard chips eval | evolve | predict | vote | export`
#include <string.h>

#include "cli/chips_options.h"
#include "cli/commands.h"
#include "cli/output.h"

static const struct {
  const char *name, *summary;
  int (*run)(int argc, char **argv);
} SUBCOMMANDS[] = {
    {"eval", "Count the samples that each chip gets right", chips_eval},
    {"evolve", "Search for a chip that fits the data", chips_evolve},
    {"predict", "Print a chip's class for each sample", chips_predict},
    {"vote", "Join several chips into one that takes their vote", chips_vote},
    {"export", "Write a chip as C, Verilog, BLIF, Graphviz or readable rules", chips_export},
};

int command_chips(int argc, char **argv) {
  const char *name = argc > 1 ? argv[1] : "";
  for (size_t i = 0; i < G_N_ELEMENTS(SUBCOMMANDS); i++) {
    if (strcmp(name, SUBCOMMANDS[i].name) != 0) continue;
    g_autofree char *shown = g_strconcat("gpuguard chips ", name, NULL);
    g_set_prgname(shown);
    return SUBCOMMANDS[i].run(argc - 1, argv + 1);
  }
  bool asked = strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0;
  if (*name && !asked) trouble("unknown chips command '%s'", name);
  FILE *out = asked ? stdout : stderr;
  fputs("Usage: gpuguard chips COMMAND [OPTION...]\n\nCommands:\n", out);
  for (size_t i = 0; i < G_N_ELEMENTS(SUBCOMMANDS); i++) {
    fprintf(out, "  %-8s %s\n", SUBCOMMANDS[i].name, SUBCOMMANDS[i].summary);
  }
  fputs("\n`gpuguard chips COMMAND --help` lists a command's options.\n", out);
  return asked ? EXIT_CLEAN : EXIT_TROUBLE;
}
