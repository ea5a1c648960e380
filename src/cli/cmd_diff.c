// `gpuguard diff OLD NEW`: which causes, lines and kernels account for a change in step time.
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/run_compare.h"
#include "cli/run_slowdown.h"
#include "report/error.h"
#include "report/escape.h"

static bool read_format(OutputOptions *output, GError **error) {
  const char *name = output->format_name ?: "text";
  output->format = g_ascii_strcasecmp(name, "json") == 0 ? FORMAT_JSON : FORMAT_TEXT;
  return output->format == FORMAT_JSON || g_ascii_strcasecmp(name, "text") == 0 ||
         error_set(error, "--format takes one of text, json, not '%s'", name);
}

// `slowdown` may be NULL.
static bool write_comparison(const OutputOptions *output, const SavedRun *old, const SavedRun *new,
                             const Slowdown *slowdown, GError **error) {
  g_autoptr(GString) text = g_string_new("");
  if (output->format == FORMAT_JSON) {
    json_auto_t *document = comparison_json(old, new);
    if (slowdown) json_object_set_new(document, "max_slowdown", slowdown_json(slowdown));
    append_json(text, document, JSON_INDENT(1) | JSON_REAL_PRECISION(15));
    g_string_append_c(text, '\n');
  } else {
    comparison_write_text(text, old, new);
    if (slowdown) slowdown_write_text(text, slowdown);
    defuse_workflow_commands(text);
  }
  return output_send(output, text, error);
}

int command_diff(int argc, char **argv) {
  g_auto(OutputOptions) output = {.stream = stdout};
  g_autofree char *limit_text = NULL;
  const GOptionEntry entries[] = {
      {"max-slowdown", 0, 0, G_OPTION_ARG_STRING, &limit_text,
       "Exit 1 if a step of NEW is more than PERCENT slower", "PERCENT"},
      {"format", 0, 0, G_OPTION_ARG_STRING, &output.format_name,
       "Write the comparison as text (the default) or json", "FORMAT"},
      {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output.path, "Write it to FILE", "FILE"},
      {0},
  };
  g_autoptr(GOptionContext) context = g_option_context_new("OLD NEW");
  g_option_context_set_summary(context, "Compares two reports of `gpuguard run --format json`.");
  g_option_context_add_main_entries(context, entries, NULL);
  g_autoptr(GError) error = NULL;
  if (!g_option_context_parse(context, &argc, &argv, &error)) return trouble("%s", error->message);
  if (argc != 3) return trouble("name two reports: gpuguard diff OLD NEW");
  const NamedFile inputs[] = {{argv[1], "the old report"}, {argv[2], "the new report"}};
  double limit = 0;
  if (!read_format(&output, &error) ||
      !option_read_percent("--max-slowdown", limit_text, MOST_SLOWDOWN, &limit, &error) ||
      !output_check_files(&output, NULL, 0, inputs, G_N_ELEMENTS(inputs), &error))
    return trouble("%s", error->message);
  g_autoptr(SavedRun) old = saved_run_load(argv[1], &error);
  g_autoptr(SavedRun) new = old ? saved_run_load(argv[2], &error) : NULL;
  Slowdown slowdown = {.verdict = SLOWDOWN_MET};
  if (!new || (limit_text && !runs_check_same_program(old, new, &error)) ||
      (limit_text && !slowdown_judge(old, new, limit, &slowdown, &error)) ||
      !write_comparison(&output, old, new, limit_text ? &slowdown : NULL, &error))
    return trouble("%s", error->message);
  if (slowdown.verdict == SLOWDOWN_ON_A_PART)
    return trouble("%s is partial: a limit can't be met on a part of a run", new->path);
  return slowdown.verdict == SLOWDOWN_EXCEEDED ? EXIT_FINDINGS : EXIT_CLEAN;
}
