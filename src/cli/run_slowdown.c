#include "cli/run_slowdown.h"

#include "report/error.h"

enum { ROWS_SHOWN = 3 };

// The old report is read now, since --write-baseline may replace it.
bool run_slowdown_prepare(RunOptions *options, GError **error) {
  if (!options->max_slowdown_text) return true;
  if (!option_read_percent("--max-slowdown", options->max_slowdown_text, MOST_SLOWDOWN,
                           &options->max_slowdown, error))
    return false;
  if (!options->output.baseline)
    return error_set(error, "--max-slowdown needs --baseline, with an earlier JSON report");
  if (options->stalls_only)
    return error_set(error, "--max-slowdown needs the step time that --stalls-only leaves out");
  options->old_run = saved_run_load(options->output.baseline, error);
  return options->old_run && slowdown_check_run(options->old_run, error);
}

bool run_slowdown_apply(const RunOptions *options, Report *report, bool *failed, GError **error) {
  if (!options->old_run) return true;
  g_autoptr(SavedRun) run = saved_run_read("this run", report->summary, NULL, error);
  Slowdown slowdown;
  if (!run || !slowdown_judge(options->old_run, run, options->max_slowdown, &slowdown, error))
    return false;
  json_object_set_new(report->summary, "max_slowdown", slowdown_json(&slowdown));
  g_autoptr(GString) text = g_string_new("");
  slowdown_write_text(text, &slowdown);
  if (slowdown.verdict == SLOWDOWN_EXCEEDED) {
    *failed = true;
    // No finding says why the command fails.
    if (options->output.format != FORMAT_TEXT || options->output.path) fputs(text->str, stderr);
    // The tables are of the two ledgers.
    bool has_ledger =
        !slowdown.program || slowdown.program == g_array_index(run->programs, Program, 0).name;
    if (has_ledger && !ledgers_are_unlike(options->old_run, run))
      comparison_write_tables(text, options->old_run, run, ROWS_SHOWN);
  }
  g_string_append(report->footer, text->str);
  return true;
}
