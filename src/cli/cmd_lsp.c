// `gpuguard lsp`
#include <unistd.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "lsp/server.h"

int command_lsp(int argc, char **argv) {
  g_autofree char *baseline_path = NULL;
  gboolean stdio = FALSE;
  const GOptionEntry entries[] = {
      {"baseline", 0, 0, G_OPTION_ARG_FILENAME, &baseline_path,
       "Accept the findings that FILE lists", "FILE"},
      {"stdio", 0, 0, G_OPTION_ARG_NONE, &stdio, "Use standard input and output, as it always does",
       NULL},
      {0},
  };
  g_autoptr(GOptionContext) context = g_option_context_new(NULL);
  g_option_context_set_summary(
      context, "A language server: findings as you type, explanations and quick fixes.");
  g_option_context_add_main_entries(context, entries, NULL);
  g_autoptr(GError) error = NULL;
  if (!g_option_context_parse(context, &argc, &argv, &error)) return trouble("%s", error->message);
  if (argc > 1) return trouble("lsp takes no argument such as '%s'", argv[1]);
  g_autoptr(Baseline) baseline =
      baseline_path ? baseline_load(baseline_path, "check", &error) : NULL;
  if (error) return trouble("%s", error->message);
  int status = lsp_serve(STDIN_FILENO, stdout, baseline, &error);
  return error ? trouble("%s", error->message) : status;
}
