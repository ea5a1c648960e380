#include <glib.h>
#include <locale.h>
#include <stdbool.h>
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

// GLib takes `-j4` for the two options `-j` and `-4`. What follows `--` is not ours.
static GPtrArray *spell_out_jobs(int argc, char **argv) {
  GPtrArray *made = g_ptr_array_new_with_free_func(g_free);
  for (int i = 2; i < argc && strcmp(argv[i], "--") != 0; i++) {
    if (!g_str_has_prefix(argv[i], "-j") || !g_ascii_isdigit(argv[i][2])) continue;
    argv[i] = g_strconcat("--jobs=", argv[i] + 2, NULL);
    g_ptr_array_add(made, argv[i]);
  }
  return made;
}

int main(int argc, char **argv) {
  setlocale(LC_CTYPE, "C.UTF-8");
  const char *name = argc > 1 ? argv[1] : "";
  for (const struct Command *command = COMMANDS; command->name; command++) {
    if (strcmp(name, command->name) != 0) continue;
    g_autofree char *shown = g_strconcat("gpuguard ", name, NULL);
    g_set_prgname(shown);
    bool has_jobs = command->run == command_check || command->run == command_port;
    G_GNUC_UNUSED g_autoptr(GPtrArray) spelled = has_jobs ? spell_out_jobs(argc, argv) : NULL;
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
