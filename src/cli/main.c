#include <glib.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "cli/commands.h"

static const struct Command {
  const char *name;
  const char *summary;
  int (*run)(int argc, char **argv);
} COMMANDS[] = {
#define COMMAND(name, summary) {#name, summary, command_##name},
#include "cli/commands.def"
#undef COMMAND
    {0},
};

static void print_usage(FILE *out) {
  fputs("Usage: gpuguard COMMAND [OPTION...]\n\nCommands:\n", out);
  for (const struct Command *command = COMMANDS; command->name; command++) {
    fprintf(out, "  %-8s %s\n", command->name, command->summary);
  }
  fputs("\n`gpuguard COMMAND --help` lists a command's options.\n", out);
}

int main(int argc, char **argv) {
  setlocale(LC_CTYPE, "C.UTF-8");
  const char *name = argc > 1 ? argv[1] : "";
  for (const struct Command *command = COMMANDS; command->name; command++) {
    if (strcmp(name, command->name) != 0) continue;
    g_autofree char *shown = g_strconcat("gpuguard ", name, NULL);
    g_set_prgname(shown);
    return command->run(argc - 1, argv + 1);
  }
  if (strcmp(name, "--version") == 0) {
    puts("gpuguard " GG_VERSION);
    return EXIT_CLEAN;
  }
  if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0) {
    print_usage(stdout);
    return EXIT_CLEAN;
  }
  if (*name) {
    g_autofree char *shown = g_strescape(name, NULL);
    fprintf(stderr, "gpuguard: unknown command '%s'\n\n", shown);
  }
  print_usage(stderr);
  return EXIT_TROUBLE;
}
