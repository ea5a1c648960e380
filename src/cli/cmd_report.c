// `gpuguard report DIR…`: one report from the folders that a job's nodes keep.
#include "cli/commands.h"
#include "cli/run_report.h"
#include "run/follow/merge.h"

int command_report(int argc, char **argv) {
  g_autoptr(GOptionContext) context = g_option_context_new("DIR...");
  g_option_context_set_summary(context,
                               "Reports on the folders of `gpuguard run --keep-log`, while the job "
                               "runs or after it, and compares its ranks.");
  g_auto(RunOptions) options = {0};
  report_options_add(&options, context);
  g_autoptr(GError) error = NULL;
  if (!g_option_context_parse(context, &argc, &argv, &error)) return trouble("%s", error->message);
  argv[argc] = NULL;
  if (!report_options_finish(&options, argv + 1, &error)) return trouble("%s", error->message);
  g_autoptr(Job) job = job_merge_folders(options.folders, &options.fold);
  return run_report(&options, job, NULL);
}
