#include "cli/run_report.h"

#include <string.h>

#include "cli/commands.h"
#include "cli/run_compare.h"
#include "cli/run_slowdown.h"
#include "report/error.h"
#include "report/files.h"
#include "run/conclusion.h"
#include "run/profile/budgets.h"
#include "run/profile/gather.h"
#include "run/profile/idle_limit.h"

static bool check_job(const RunOptions *options, const Job *job, GError **error) {
  bool any_calls = false;
  for (guint i = 0; i < job->results->len; i++) any_calls |= job_result(job, i)->calls > 0;
  if (!any_calls && job->lost->len)
    return error_set(error, "nothing was recorded: %s", (char *)job->lost->pdata[0]);
  bool windowed = options->after_text || options->for_text;
  for (guint i = 0; i < job->results->len; i++) windowed |= job_result(job, i)->windowed;
  if (!any_calls && windowed)
    return error_set(error, "the program made no CUDA call in the time of --after and --for");
  if (!any_calls && (options->from_log || options->folders))
    return error_set(error, "%s holds no logs", options->from_log ?: options->folders[0]);
  return any_calls ||
         error_set(error,
                   "the program made no CUDA call through the probe, so nothing was checked. It "
                   "may not use the GPU, clear its environment, or open the driver by its path");
}

static bool check_regions(const RunOptions *options, const Job *job, GError **error) {
  bool any_regions = false;
  for (guint i = 0; i < job->results->len; i++) {
    const LoopTotals *loop = result_main_loop(job_result(job, i));
    any_regions |= job_result(job, i)->region_entries->len || (loop && loop->region);
  }
  if (!any_regions && run_options_need_regions(options)) {
    return error_set(error, "--abort-on a stall needs a hot region, and the program marked none");
  }
  return any_regions || !options->hot ||
         error_set(error, "no NVTX range of the program matches --hot %s", options->hot[0]);
}

static void describe_ending(Report *report, const Launch *launch) {
  json_object_set_new(report->summary, "exit_status", json_integer(launch->status));
  if (!launch->status) return;
  g_autofree char *line =
      launch->signal
          ? g_strdup_printf("The program ended by signal %d (%s); this is its run until then.\n",
                            launch->signal, strsignal(launch->signal))
          : g_strdup_printf("The program failed with status %d.\n", launch->status);
  g_string_prepend(report->headline, line);
}

static void describe_kept_ending(Report *report, const Job *job) {
  json_object_set_new(report->summary, "exit_status", json_integer(job->status));
  g_autofree char *line =
      g_strdup_printf("The program in %s failed with status %d; this is its run until then.\n",
                      job->failed_in, job->status);
  g_string_prepend(report->headline, line);
}

void run_report_forbidden(const Job *job, Report *report) {
  g_autoptr(GString) backtraces = g_string_new("");
  job_gather_forbidden(job, report, backtraces);
  fputs(backtraces->str, stderr);
}

// In a large job whose logs are kept, rank 0 speaks for the others, but not for one that ran out of
// memory.
static bool is_one_of_many(const RunOptions *options) {
  return options->keep_log && launcher_job_is_large(options->place) &&
         options->output.format == FORMAT_TEXT && !options->output.path;
}

// Standard output is the program's, so the text report goes to standard error. A report for a
// machine must be easy to pipe: it follows the program's output, on a line of its own.
static int write_report(RunOptions *options, const Report *report) {
  OutputOptions *output = &options->output;
  if (output->format == FORMAT_TEXT && !options->folders) output->stream = stderr;
  output->irreplaceable = !options->from_log && !options->folders;
  if (output->stream == stdout && !output->path && output->irreplaceable) putchar('\n');
  if (!is_one_of_many(options) || json_object_get(report->summary, "out_of_memory"))
    return output_write(output, report);
  if (options->place.rank) {
    output_name_skipped(report);
    return output_status(output, report);
  }
  g_string_append_printf(
      report->footer,
      "Of the %d ranks, only this one prints its report. For all: gpuguard report %s\n",
      options->place.size, options->keep_log);
  return output_write(output, report);
}

// Why this run's findings may be only some of the program's; NULL if it ran its course.
static const char *why_incomplete(const Scene *scene, const Launch *launch) {
  if (launch && launch->status) return "the program failed";
  if (scene->job->unfinished) return "the logs are of a program that failed or did not end";
  if (job_is_partial(scene->job)) return "the recording is partial";
  if (!job_is_whole(scene->job)) return "this is only a part of the run";
  return result_main_loop(scene->main) ? NULL : "the program reached no steady state";
}

// A part of a run must not replace the baseline of a whole one.
static bool may_write_baseline(RunOptions *options, const Scene *scene, const Launch *launch) {
  const char *path = options->output.write_baseline, *why = why_incomplete(scene, launch);
  if (!path || !why || !g_file_test(path, G_FILE_TEST_IS_REGULAR)) return true;
  trouble("%s is left as it was, since %s", path, why);
  g_clear_pointer(&options->output.write_baseline, g_free);
  return false;
}

static bool apply_baseline(RunOptions *options, const Scene *scene, GError **error) {
  const char *old = options->output.baseline;
  Report *report = scene->analysis->report;
  return (!old || run_compare(old, scene->main->command, report, error)) &&
         output_apply_baseline(&options->output, report, error);
}

static bool write_pictures(const RunOptions *options, Conclusion *conclusion, GError **error) {
  return (!options->html || conclusion_write_html(conclusion, options->html, error)) &&
         (!options->trace || conclusion_write_trace(conclusion, options->trace, error));
}

static bool found_step(const Job *job) {
  for (guint i = 0; i < job->results->len; i++) {
    const LoopTotals *loop = result_main_loop(job_result(job, i));
    if (loop && loop->wanted) return true;
  }
  return false;
}

static bool judge(const RunOptions *options, const Scene *scene, bool *over_limit, GError **error) {
  Analysis *analysis = scene->analysis;
  const Ledger *ledger = scene->ledger;
  if (!ledger || profile_worst_idle_percent(ledger->profile) > 50) {
    analysis->report->none_found = ledger ? "Nothing new to report, though a GPU is mostly idle"
                                          : "No stalls; idle time was not measured";
  }
  if (options->step.path && !found_step(scene->job) && options->from_log &&
      scene->main->bookmark.offset) {
    return error_set(error,
                     "%s has only the profile of a long run, so --step can't choose another step",
                     options->from_log);
  }
  if (options->step.path && !found_step(scene->job)) {
    return error_set(error,
                     "no GPU work repeats at --step %s, or all of it is in one inner loop; the "
                     "report is of the usual step",
                     options->step_text);
  }
  return budgets_apply(options->budgets, scene->job, analysis, error) &&
         (!options->max_idle_text ||
          idle_limit_apply(options->max_idle, ledger, analysis, over_limit, error)) &&
         run_slowdown_apply(options, analysis->report, over_limit, error);
}

// The run may have taken days, so whatever else fails, its report is written.
int run_report(RunOptions *options, const Job *job, Launch *launch) {
  g_autoptr(GError) error = NULL;
  if (!check_job(options, job, &error)) return trouble("%s", error->message);
  g_autoptr(Conclusion) conclusion = conclusion_new(job, NULL);
  const Scene *scene = &conclusion->scene;
  Report *report = scene->analysis->report;
  bool sound = output_filter(report, &error) && check_regions(options, job, &error);
  conclusion_rank(conclusion);
  bool baseline_refused = !may_write_baseline(options, scene, launch);
  sound = sound && apply_baseline(options, scene, &error);
  if (!sound) report_skip(report, NULL, "no baseline or limit was applied");
  conclusion_balance(conclusion);
  // Nothing can excuse a call that stopped the program.
  run_report_forbidden(job, report);
  report_load_sources(report);
  summary_write(scene);
  if (launch)
    describe_ending(report, launch);
  else if (job->status)
    describe_kept_ending(report, job);
  bool over_limit = false, judged = sound && judge(options, scene, &over_limit, &error);
  bool drawn = write_pictures(options, conclusion, judged ? &error : NULL);
  for (guint i = 0; job->merged && i < job->lost->len; i++)
    report_skip(report, NULL, "%s", (char *)job->lost->pdata[i]);
  if (job_is_partial(job))
    report_skip(report, NULL, "the recording is partial");
  else if (!job_is_whole(job) &&
           (options->budgets->len || options->max_idle_text || options->max_slowdown_text))
    report_skip(report, NULL, "a limit can't be met on a part of the run");
  conclusion_open_text(conclusion);
  if (launch) launch_clear(launch);
  int status = write_report(options, report);
  if (!judged || !drawn) return trouble("%s", error->message);
  if (over_limit && status == EXIT_CLEAN && options->output.fail_on <= SEVERITY_ERROR)
    status = EXIT_FINDINGS;
  return baseline_refused ? EXIT_TROUBLE : status;
}
