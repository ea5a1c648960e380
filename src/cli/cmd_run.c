// `gpuguard run`: start the program, fold its logs as it runs, and report.
#include "cli/commands.h"
#include "cli/run_observers.h"
#include "cli/run_report.h"
#include "cli/run_sharing.h"
#include "run/follow/kept.h"
#include "run/follow/watch.h"

static int report_on_kept_logs(RunOptions *options) {
  g_autoptr(GError) error = NULL;
  g_autoptr(Job) job = job_read(options->from_log, &options->fold, PREFER_LOGS, &error);
  return job ? run_report(options, job, NULL) : trouble("%s", error->message);
}

typedef struct {
  RunOptions *options;
  int status;
} WindowReport;

static void report_on_window(void *data, const Job *job) {
  WindowReport *window = data;
  window->status = run_report(window->options, job, NULL);
  fflush(stdout);
}

// Returns the report's status. `failure` gets that of a program that failed or did not start.
static int run(RunOptions *options, int *failure) {
  g_autoptr(GError) error = NULL;
  g_autoptr(GArray) observers = g_array_new(FALSE, FALSE, sizeof(Observer));
  g_auto(Launch) launch = {0};
  G_GNUC_UNUSED g_autoptr(Claims) claims = run_claim_outputs(options);
  run_options_start_window(options);
  Observers *live = observers_new(options, &error);
  if (!live || !launch_start(&options->launch, &launch, &error)) {
    if (live) observers_free(live, false);
    *failure = trouble("%s", error->message);
    return EXIT_CLEAN;
  }
  observers_start(live, launch.folder.path, observers);
  WindowReport window = {options, EXIT_CLEAN};
  Watch *watch =
      watch_start((WatchOptions){launch.folder.path, &options->fold, !launch.folder.temporary,
                                 observers, report_on_window, &window});
  launch_wait(&options->launch, &launch);
  g_autoptr(Job) job = watch_finish(watch);
  // The report on a window may be out before the job hangs.
  if (observers_saw_hang(live) && !window.status && options->output.fail_on <= SEVERITY_ERROR)
    window.status = EXIT_FINDINGS;
  observers_free(live, !launch.status);
  *failure = launch.status;
  if (!job) return window.status;
  job->status = launch.status;
  if (launch.still_running)
    g_ptr_array_extend_and_steal(job->lost, g_steal_pointer(&launch.still_running));
  if (!options->only_abort) return run_report(options, job, &launch);
  g_autoptr(Report) unwritten = report_new("run");
  run_report_forbidden(job, unwritten);
  return EXIT_CLEAN;
}

static int run_as_one_of_several(RunOptions *options) {
  LastOut *group = run_join_ranks(options);
  int failure = 0, status = run(options, &failure);
  if (!failure) return run_leave_ranks(options, group, status);
  if (group) last_out_leave(group, &status);
  return failure;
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
  return options.from_log ? report_on_kept_logs(&options) : run_as_one_of_several(&options);
}
