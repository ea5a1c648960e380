// `gpuguard run`: start the program, read its logs, and report.
#include <string.h>

#include "cli/commands.h"
#include "cli/run_compare.h"
#include "cli/run_options.h"
#include "cli/run_slowdown.h"
#include "report/error.h"
#include "report/files.h"
#include "run/device_work.h"
#include "run/profile/idle_limit.h"
#include "run/rules/budgets.h"
#include "run/rules/memory/memory.h"
#include "run/view/view.h"
#include "workspace/project.h"

static bool any_file(G_GNUC_UNUSED const char *path) {
  return true;
}

static bool file_asks_for_default_streams(const char *path) {
  const Config *config = *path == '/' ? project_config(project_root_of(path), NULL) : NULL;
  return config && config_reports_all_default_streams(config, project_relative_path(path));
}

static bool check_recording(const RunOptions *options, const Recording *recording, GError **error) {
  bool any_calls = false, any_regions = false;
  for (guint i = 0; i < recording->processes->len; i++) {
    const Process *process = recording->processes->pdata[i];
    any_calls |= process->call_count > 0;
    any_regions |= process->has_regions;
  }
  if (!any_calls && recording->lost->len) {
    return error_set(error, "nothing was recorded: %s", (char *)recording->lost->pdata[0]);
  }
  if (!any_calls && options->from_log)
    return error_set(error, "%s holds no logs", options->from_log);
  if (!any_calls) {
    return error_set(error,
                     "the program made no CUDA call through the probe, so nothing was checked. It "
                     "may not use the GPU, clear its environment, or open the driver by its path");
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

static void print_forbidden_calls(Analysis *analysis) {
  g_autoptr(GString) backtraces = g_string_new("");
  forbidden_calls_find(analysis, backtraces);
  fputs(backtraces->str, stderr);
}

// Standard output is the program's, so the text report goes to standard error. A report for a
// machine must be easy to pipe: it follows the program's output, on a line of its own.
static int write_report(RunOptions *options, const Report *report) {
  OutputOptions *output = &options->output;
  if (output->format == FORMAT_TEXT) output->stream = stderr;
  if (output->stream == stdout && !output->path && !options->from_log) putchar('\n');
  return output_write(output, report);
}

// Why this run's findings may be only some of the program's; NULL if it ran its course.
static const char *why_incomplete(const Analysis *analysis, const Launch *launch) {
  if (launch->status) return "the program failed";
  if (!launch->folder && launch_left_unfinished(analysis->recording->folder))
    return "the logs are of a program that failed or did not end";
  if (recording_is_partial(analysis->recording)) return "the recording is partial";
  return analysis_main_process(analysis)->main_loop < 0 ? "the program reached no steady state"
                                                        : NULL;
}

// A part of a run must not replace the baseline of a whole one.
static bool may_write_baseline(RunOptions *options, const Analysis *analysis,
                               const Launch *launch) {
  const char *path = options->output.write_baseline, *why = why_incomplete(analysis, launch);
  if (!path || !why || !g_file_test(path, G_FILE_TEST_IS_REGULAR)) return true;
  trouble("%s is left as it was, since %s", path, why);
  g_clear_pointer(&options->output.write_baseline, g_free);
  return false;
}

static bool apply_baseline(RunOptions *options, Analysis *analysis, GError **error) {
  const char *old = options->output.baseline, *command = analysis_main_process(analysis)->command;
  return (!old || run_compare(old, command, analysis->report, error)) &&
         output_apply_baseline(&options->output, analysis->report, error);
}

static bool write_pictures(const RunOptions *options, DeviceWork *work, GError **error) {
  return (!options->html || device_work_write_html(work, options->html, error)) &&
         (!options->trace || device_work_write_trace(work, options->trace, error));
}

static bool judge(const RunOptions *options, Analysis *analysis, const DeviceWork *work,
                  bool *over_limit, GError **error) {
  const Ledger *ledger = work ? device_work_ledger(work) : NULL;
  if (!ledger || ledger->idle_us > ledger->step_us / 2) {
    analysis->report->none_found = ledger ? "Nothing new to report, though the GPU is mostly idle"
                                          : "No stalls; idle time was not measured";
  }
  if (options->step.path && !analysis->found_step) {
    return error_set(error, "no GPU work repeats at --step %s; the report is of the usual step",
                     options->step_text);
  }
  return budgets_apply(options->budgets, analysis, error) &&
         (!options->max_idle_text ||
          idle_limit_apply(options->max_idle, ledger, analysis, over_limit, error)) &&
         run_slowdown_apply(options, analysis->report, over_limit, error);
}

static int report_on(RunOptions *options, Analysis *analysis, Launch *launch) {
  g_autoptr(GError) error = NULL;
  if (!check_recording(options, analysis->recording, &error)) return trouble("%s", error->message);
  Report *report = analysis->report;
  stalls_find(analysis);
  default_streams_find(analysis,
                       options->all_default_streams ? any_file : file_asks_for_default_streams);
  g_autoptr(DeviceWork) work = options->stalls_only ? NULL : device_work_analyse(analysis);
  memory_analyse(analysis);
  if (!output_filter(report, &error)) return trouble("%s", error->message);
  analysis_forget_removed(analysis);
  if (work) device_work_estimate_savings(work);
  bool baseline_refused = !may_write_baseline(options, analysis, launch);
  if (!apply_baseline(options, analysis, &error)) return trouble("%s", error->message);
  analysis_forget_removed(analysis);
  if (work) device_work_balance(work);
  // Nothing can excuse a call that stopped the program.
  print_forbidden_calls(analysis);
  report_load_sources(report);
  summary_write(analysis);
  if (!options->from_log) describe_ending(report, launch);
  bool over_limit = false, judged = judge(options, analysis, work, &over_limit, &error);
  bool drawn = write_pictures(options, work, judged ? &error : NULL);
  if (recording_is_partial(analysis->recording))
    report_skip(report, NULL, "the recording is partial");
  if (work) device_work_open_text(work);
  launch_clear(launch);
  int status = write_report(options, report);
  if (!judged || !drawn) return trouble("%s", error->message);
  if (over_limit && status == EXIT_CLEAN && options->output.fail_on <= SEVERITY_ERROR)
    status = EXIT_FINDINGS;
  return baseline_refused ? EXIT_TROUBLE : status;
}

static int run(RunOptions *options) {
  g_autoptr(GError) error = NULL;
  g_auto(Launch) launch = {0};
  if (!options->from_log && !launch_program(&options->launch, &launch, &error)) {
    return trouble("%s", error->message);
  }
  Recording *recording =
      recording_load(options->from_log ? options->from_log : launch.folder, &error);
  if (recording && launch.still_running) {
    g_ptr_array_extend_and_steal(recording->lost, g_steal_pointer(&launch.still_running));
  }
  g_autoptr(Analysis) analysis =
      recording ? analysis_new(recording, options->step.path ? &options->step : NULL) : NULL;
  int status = EXIT_CLEAN;
  if (!analysis) {
    status = trouble("%s", error->message);
  } else if (!options->only_abort) {
    status = report_on(options, analysis, &launch);
  } else {
    print_forbidden_calls(analysis);
  }
  return launch.status ? launch.status : status;
}

int command_run(int argc, char **argv) {
  g_autoptr(GOptionContext) context = g_option_context_new("-- COMMAND...");
  g_option_context_set_summary(context,
                               "Watch a CUDA program, and name the source line of every stall.");
  g_auto(RunOptions) options = {0};
  run_options_add(&options, context);
  g_autoptr(GError) error = NULL;
  if (!g_option_context_parse(context, &argc, &argv, &error)) return trouble("%s", error->message);
  argv[argc] = NULL;
  if (!run_options_finish(&options, argv + 1, &error)) return trouble("%s", error->message);
  return run(&options);
}
