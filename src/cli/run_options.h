// The options of `gpuguard run`, from its arguments and the configuration.
#pragma once

#include "cli/output.h"
#include "run/follow/stretch.h"
#include "run/launch/launch.h"
#include "run/launch/launcher.h"
#include "run/view/compare/compare.h"

typedef struct {
  OutputOptions output;
  LaunchOptions launch;
  FoldOptions fold;
  LauncherPlace place;  // of `gpuguard run`
  GArray *budgets;      // of Budget
  char **abort_on, **hot, **budget_texts;
  char *keep_log, *from_log, *executable, *preload;
  char **folders;  // of `gpuguard report`; borrowed
  char *html, *trace;
  char *step_text, *max_idle_text, *max_slowdown_text;
  StepLine step;    // its path is NULL without --step
  double max_idle;  // in percent, with `max_idle_text`
  double max_slowdown;
  SavedRun *old_run;  // the baseline's times, with `max_slowdown_text`
  char *after_text, *for_text;
  double after_s, for_s;
  int max_log_mb, stretch_kb, skim_period;
  char *metrics, *hang_text;
  double hang_s;  // or 0
  gboolean live;
  gboolean all_default_streams, stalls_only, host_reads, no_wait;
  gboolean only_abort;  // report nothing but the calls that --abort-on stops
} RunOptions;

void run_options_add(RunOptions *options, GOptionContext *context);
// After parsing: takes the command from what is left, and checks the options together.
bool run_options_finish(RunOptions *options, char **arguments, GError **error);
// The same two for `gpuguard report`, whose arguments are folders.
void report_options_add(RunOptions *options, GOptionContext *context);
bool report_options_finish(RunOptions *options, char **arguments, GError **error);
// Starts the clock of --after and --for.
void run_options_start_window(RunOptions *options);
// Whether --abort-on names a rule that holds only inside marked regions.
bool run_options_need_regions(const RunOptions *options);
// A NULL `text` gives 0.
bool option_read_percent(const char *option, const char *text, double most, double *percent,
                         GError **error);
bool option_read_seconds(const char *option, const char *text, double least, double most,
                         double *seconds, GError **error);
void run_options_clear(RunOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RunOptions, run_options_clear)
