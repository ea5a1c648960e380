#include "cli/run_options.h"

#include <string.h>

#include "cli/run_compare.h"
#include "cli/run_files.h"
#include "cli/run_observers.h"
#include "cli/run_slowdown.h"
#include "log/settings.h"
#include "report/error.h"
#include "report/files.h"
#include "run/profile/budgets.h"
#include "workspace/project.h"

enum { DEFAULT_MAX_LOG_MB = 900, STRETCH_BYTES = 64 << 20 };

static const char *const DEFAULT_HOT_RANGES[] = {
    "hot", "hot[ :_-]*", "step", "train?step", "training?step", "iter", "iteration", NULL};

void report_options_add(RunOptions *options, GOptionContext *context) {
  options->budgets = g_array_new(FALSE, FALSE, sizeof(Budget));
  options->launch.settings = g_string_new("");
  const GOptionEntry entries[] = {
      {"budget", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options->budget_texts,
       "Allow N stalls per step: KIND is readback, upload, sync, alloc or all", "[REGION:]KIND=N"},
      {"max-idle", 0, 0, G_OPTION_ARG_STRING, &options->max_idle_text,
       "Exit 1 if a GPU is idle for more than PERCENT of a step", "PERCENT"},
      {"max-slowdown", 0, 0, G_OPTION_ARG_STRING, &options->max_slowdown_text,
       "Exit 1 if a step is more than PERCENT slower than in the --baseline report", "PERCENT"},
      {"html", 0, 0, G_OPTION_ARG_FILENAME, &options->html,
       "Also write the report, with a timeline, as one web page", "FILE"},
      {"trace", 0, 0, G_OPTION_ARG_FILENAME, &options->trace,
       "Also write a trace that Perfetto opens", "FILE"},
      {0},
  };
  g_option_context_add_main_entries(context, entries, NULL);
  output_options_add(&options->output, context);
}

void run_options_add(RunOptions *options, GOptionContext *context) {
  options->max_log_mb = DEFAULT_MAX_LOG_MB;
  const GOptionEntry entries[] = {
      {"abort-on", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options->abort_on,
       "Stop the program at the first call that breaks RULE, with a backtrace", "RULE"},
      {"step", 0, 0, G_OPTION_ARG_FILENAME, &options->step_text,
       "Take a turn of the loop at this line as the step", "FILE:LINE"},
      {"hot", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options->hot,
       "Take the NVTX ranges that match GLOB as the steady state", "GLOB"},
      {"all-default-streams", 0, 0, G_OPTION_ARG_NONE, &options->all_default_streams,
       "Report every use of the null, legacy or per-thread stream", NULL},
      {"host-reads", 0, 0, G_OPTION_ARG_NONE, &options->host_reads,
       "Watch memory, to find the host using a result before it waits", NULL},
      {"stalls-only", 0, 0, G_OPTION_ARG_NONE, &options->stalls_only,
       "Record less: no ledger, savings, races or wasted copies", NULL},
      {"max-log", 0, 0, G_OPTION_ARG_INT, &options->max_log_mb,
       "Let a process's log take at most MB mebibytes of disk (default 900)", "MB"},
      {"live", 0, 0, G_OPTION_ARG_NONE, &options->live,
       "Show the ledger of the last minute while the program runs", NULL},
      {"metrics", 0, 0, G_OPTION_ARG_STRING, &options->metrics,
       "Serve Prometheus metrics at [HOST:]PORT; on loopback without a host", "ADDRESS"},
      {"hang", 0, 0, G_OPTION_ARG_STRING, &options->hang_text,
       "Report each rank's stack after SECONDS without progress", "SECONDS"},
      {"after", 0, 0, G_OPTION_ARG_STRING, &options->after_text,
       "Leave out the program's first SECONDS", "SECONDS"},
      {"for", 0, 0, G_OPTION_ARG_STRING, &options->for_text,
       "Record for SECONDS, then report while the program goes on", "SECONDS"},
      {"no-wait", 0, 0, G_OPTION_ARG_NONE, &options->no_wait,
       "End with the program, and leave out the processes that outlive it", NULL},
      {"keep-log", 0, 0, G_OPTION_ARG_FILENAME, &options->keep_log, "Keep the logs in DIR", "DIR"},
      {"from-log", 0, 0, G_OPTION_ARG_FILENAME, &options->from_log,
       "Report on the logs kept in DIR, and run nothing", "DIR"},
      // For tests.
      {"stretch-kb", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_INT, &options->stretch_kb, "", NULL},
      {"skim-period", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_INT, &options->skim_period, "", NULL},
      // For the libraries in src/preload.
      {"only-abort", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &options->only_abort, "", NULL},
      {"executable", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME, &options->executable, "",
       NULL},
      {"preload", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME, &options->preload, "", NULL},
      {0},
  };
  g_option_context_add_main_entries(context, entries, NULL);
  g_option_context_set_strict_posix(context, TRUE);
  report_options_add(options, context);
}

static bool add_setting(RunOptions *options, const char *name, const char *value, GError **error) {
  GString *settings = options->launch.settings;
  g_string_append_printf(settings, "%s=%s\n", name, value);
  if (strchr(value, '\n')) return error_set(error, "'%s' has a line break in it", value);
  enum { ROOM_FOR_NUMBERS = 256 };
  return settings->len + ROOM_FOR_NUMBERS < SETTINGS_MAX_SIZE ||
         error_set(error, "the --hot patterns and budget regions are longer than 16 KiB together");
}

static bool add_abort_rules(RunOptions *options, GError **error) {
  static const char *const RULES[] = {ABORTABLE_RULES, NULL};
  for (char **rule = options->abort_on; rule && *rule; rule++) {
    if (!g_strv_contains(RULES, *rule)) {
      g_autofree char *list = g_strjoinv(", ", (char **)RULES);
      return error_set(error, "--abort-on takes one of %s, not '%s'", list, *rule);
    }
    if (!add_setting(options, SETTING_ABORT_ON, *rule, error)) return false;
  }
  return true;
}

// A budget on the command line overrides the configuration's for the same kind and region.
static bool add_budgets(RunOptions *options, const Config *config, GError **error) {
  for (unsigned i = 0; i < config->budgets_count; i++) {
    if (budgets_parse(config->budgets[i], options->budgets, error)) continue;
    g_prefix_error(error, CONFIG_FILE ": ");
    return false;
  }
  for (char **text = options->budget_texts; text && *text; text++) {
    if (!budgets_parse(*text, options->budgets, error)) return false;
  }
  return true;
}

static bool add_hot_ranges(RunOptions *options, GError **error) {
  const char *const *globs = options->hot ? (const char *const *)options->hot : DEFAULT_HOT_RANGES;
  for (; *globs; globs++) {
    if (!add_setting(options, SETTING_HOT, *globs, error)) return false;
  }
  for (guint i = 0; i < options->budgets->len; i++) {
    const char *region = g_array_index(options->budgets, Budget, i).region;
    if (region && !add_setting(options, SETTING_HOT, region, error)) return false;
  }
  return true;
}

static bool read_step(RunOptions *options, GError **error) {
  char *text = options->step_text, *colon = text ? strrchr(text, ':') : NULL;
  gint64 line = 0;
  if (!text) return true;
  if (!colon || colon == text ||
      !g_ascii_string_to_signed(colon + 1, 10, 1, G_MAXINT, &line, NULL)) {
    return error_set(error, "--step takes FILE:LINE, such as train.py:40, not '%s'", text);
  }
  g_autofree char *given = g_strndup(text, colon - text);
  g_autofree char *whole = g_file_test(given, G_FILE_TEST_EXISTS)
                               ? g_canonicalize_filename(given, working_directory())
                               : NULL;
  options->step = (StepLine){g_intern_string(whole ? whole : given), (int)line};
  return true;
}

bool option_read_percent(const char *option, const char *text, double most, double *percent,
                         GError **error) {
  char *end = NULL;
  *percent = text ? g_ascii_strtod(text, &end) : 0;
  if (!text ||
      (end != text && *percent >= 0 && *percent <= most && (!*end || strcmp(end, "%") == 0)))
    return true;
  return error_set(error, "%s takes a percentage from 0 to %g, not '%s'", option, most, text);
}

static bool any_file(G_GNUC_UNUSED const char *path) {
  return true;
}

static bool file_asks_for_default_streams(const char *path) {
  const Config *config = *path == '/' ? project_config(project_root_of(path), NULL) : NULL;
  return config && config_reports_all_default_streams(config, project_relative_path(path));
}

bool option_read_seconds(const char *option, const char *text, double least, double most,
                         double *seconds, GError **error) {
  static const struct {
    const char *ending;
    double seconds;
  } UNITS[] = {{"", 1}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
  *seconds = 0;
  if (!text) return true;
  char *end = NULL;
  double number = g_ascii_strtod(text, &end);
  for (size_t i = 0; end != text && i < G_N_ELEMENTS(UNITS); i++) {
    *seconds = number * UNITS[i].seconds;
    if (strcmp(end, UNITS[i].ending) == 0 && *seconds >= least && *seconds <= most) return true;
  }
  return error_set(error, "%s takes seconds, from %g to %.0f, or a time such as 5m or 2h, not '%s'",
                   option, least, most, text);
}

static bool read_window(RunOptions *options, GError **error) {
  static const double most = 1e8;
  if (options->from_log && (options->after_text || options->for_text))
    return error_set(error, "--after and --for choose what is recorded, so not with --from-log");
  return option_read_seconds("--after", options->after_text, 0, most, &options->after_s, error) &&
         option_read_seconds("--for", options->for_text, 0.001, most, &options->for_s, error);
}

void run_options_start_window(RunOptions *options) {
  uint64_t from_ns = (uint64_t)g_get_monotonic_time() * 1000 + (uint64_t)(options->after_s * 1e9);
  FoldOptions *fold = &options->fold;
  fold->from_ns = options->after_s ? from_ns : 0;
  fold->until_ns = options->for_s ? from_ns + (uint64_t)(options->for_s * 1e9) : 0;
  g_string_append_printf(options->launch.settings, SETTING_FROM "=%lu\n" SETTING_UNTIL "=%lu\n",
                         fold->from_ns, fold->until_ns);
}

static FoldOptions fold_options(const RunOptions *options) {
  uint64_t max_log = (uint64_t)(options->max_log_mb ?: DEFAULT_MAX_LOG_MB) << 20;
  size_t stretch = options->stretch_kb > 0 ? (size_t)options->stretch_kb << 10 : STRETCH_BYTES;
  return (FoldOptions){options->step.path ? &options->step : NULL,
                       options->stalls_only,
                       options->only_abort,
                       options->all_default_streams ? any_file : file_asks_for_default_streams,
                       output_filter,
                       MIN(stretch, max_log / 4),
                       max_log,
                       .skim_period = MAX(options->skim_period, 0)};
}

bool run_options_finish(RunOptions *options, char **arguments, GError **error) {
  if (*arguments && strcmp(*arguments, "--") == 0) arguments++;
  if (!*arguments == !options->from_log) {
    return error_set(error, options->from_log ? "--from-log runs no command"
                                              : "name the program: gpuguard run -- COMMAND...");
  }
  if (!read_step(options, error) || !read_window(options, error) ||
      !option_read_percent("--max-idle", options->max_idle_text, 100, &options->max_idle, error))
    return false;
  if (options->max_log_mb < 1) return error_set(error, "--max-log takes 1 or more mebibytes");
  if (!run_files_check(options, arguments, error) ||
      !run_baseline_check(options->output.baseline, error) ||
      !run_slowdown_prepare(options, error)) {
    return false;
  }
  options->fold = fold_options(options);
  options->place = launcher_place();
  LaunchOptions *launch = &options->launch;
  *launch = (LaunchOptions){arguments,        options->executable,
                            options->preload, options->keep_log,
                            launch->settings, !options->no_wait && !options->only_abort};
  g_string_append_printf(launch->settings, SETTING_MAX_LOG "=%lu\n" SETTING_SEGMENT "=%zu\n",
                         options->fold.max_log,
                         MAX(options->fold.stretch_bytes / 4, (size_t)LOG_LEAST_SEGMENT));
  if (options->stalls_only && (options->html || options->trace || options->max_idle_text)) {
    return error_set(
        error,
        "--html, --trace and --max-idle need the device times that --stalls-only leaves out");
  }
  if (options->stalls_only && options->host_reads)
    return error_set(error, "--host-reads finds races, which --stalls-only leaves out");
  if (!observers_check_options(options, error)) return false;
  if (options->host_reads) g_string_append(launch->settings, SETTING_HOST_READS "=\n");
  if (options->stalls_only || options->only_abort) {
    g_string_append(launch->settings, SETTING_NO_HOOKS "=\n");
  }
  if (options->only_abort) return true;
  const Config *config = project_config_here(error);
  return config && add_abort_rules(options, error) && add_budgets(options, config, error) &&
         add_hot_ranges(options, error);
}

bool report_options_finish(RunOptions *options, char **arguments, GError **error) {
  options->folders = arguments + (*arguments && strcmp(*arguments, "--") == 0);
  if (!*options->folders)
    return error_set(error, "name the folders of --keep-log: gpuguard report DIR...");
  options->fold = fold_options(options);
  const Config *config = project_config_here(error);
  return config && add_budgets(options, config, error) &&
         option_read_percent("--max-idle", options->max_idle_text, 100, &options->max_idle,
                             error) &&
         run_files_check(options, (char *[]){NULL}, error) &&
         run_baseline_check(options->output.baseline, error) &&
         run_slowdown_prepare(options, error);
}

bool run_options_need_regions(const RunOptions *options) {
  for (char **rule = options->abort_on; rule && *rule; rule++) {
    if (strcmp(*rule, "default-stream") != 0) return true;
  }
  return false;
}

void run_options_clear(RunOptions *options) {
  output_options_clear(&options->output);
  g_string_free(options->launch.settings, TRUE);
  g_array_unref(options->budgets);
  g_strfreev(options->abort_on);
  g_strfreev(options->hot);
  g_strfreev(options->budget_texts);
  g_free(options->after_text);
  g_free(options->for_text);
  g_free(options->step_text);
  g_free(options->max_idle_text);
  g_free(options->max_slowdown_text);
  g_clear_pointer(&options->old_run, saved_run_free);
  g_free(options->metrics);
  g_free(options->hang_text);
  g_free(options->html);
  g_free(options->trace);
  g_free(options->keep_log);
  g_free(options->from_log);
  g_free(options->executable);
  g_free(options->preload);
}
