#include "cli/run_observers.h"

#include "log/settings.h"
#include "report/error.h"
#include "report/escape.h"
#include "report/files.h"
#include "report/writers.h"
#include "run/rules/hang/hang.h"
#include "run/view/live/live.h"

enum {
  REFRESH_US = G_USEC_PER_SEC,
  FIRST_PRINT_US = 5 * G_USEC_PER_SEC,
  PRINT_US = 60 * G_USEC_PER_SEC,
  PRINTED_LINES = 7
};

struct Observers {
  const RunOptions *options;
  Terminal *terminal;  // each of these may be NULL
  HttpServer *server;
  Metrics *metrics;
  HangWatch *hangs;
  bool saw_hang;
  gint64 refresh_us, print_us;
};

bool observers_check_options(RunOptions *options, GError **error) {
  enum { LONGEST_S = 7 * 24 * 3600 };
  const char *text = options->hang_text;
  if (options->from_log && (options->live || options->metrics || text))
    return error_set(error,
                     "--live, --metrics and --hang watch a program, and --from-log runs none");
  if (options->stalls_only && (options->live || options->metrics))
    return error_set(error,
                     "--live and --metrics need the device times that --stalls-only leaves out");
  if (!text) return true;
  char *end = NULL;
  options->hang_s = g_ascii_strtod(text, &end);
  if (*end || !(options->hang_s >= 1 && options->hang_s <= LONGEST_S))
    return error_set(error, "--hang takes a number of seconds from 1 to %d, not '%s'", LONGEST_S,
                     text);
  g_string_append_printf(options->launch.settings, SETTING_HANG "=%.0f\n", options->hang_s * 1e3);
  return true;
}

Observers *observers_new(const RunOptions *options, GError **error) {
  Observers observers = {options, .print_us = g_get_monotonic_time() + FIRST_PRINT_US};
  // The terminal comes first, so that its guard has no socket.
  observers.terminal = options->live ? terminal_open() : NULL;
  if (options->metrics && !(observers.server = http_server_new(options->metrics, error))) {
    g_clear_pointer(&observers.terminal, terminal_close);
    return NULL;
  }
  if (observers.server) {
    g_autoptr(Job) nothing = job_new();
    observers.metrics = metrics_new();
    http_server_show(observers.server, metrics_update(observers.metrics, nothing, nothing, false));
    fprintf(stderr, "gpuguard: metrics at %s\n", http_server_url(observers.server));
  }
  return g_memdup2(&observers, sizeof observers);
}

// The program may be in the middle of a line.
static void print_apart(GString *text) {
  defuse_workflow_commands(text);
  fputs(g_string_prepend_c(text, '\n')->str, stderr);
}

static bool is_no_server(void *watch, int pid) {
  g_autoptr(Job) job = watch_totals(watch);
  for (guint i = 0; i < job->results->len; i++) {
    const Result *result = job_result(job, i);
    if (result->pid == pid) return timed_loop(result) && !result->serves;
  }
  return false;
}

static void look_for_hangs(void *data, Watch *watch) {
  Observers *observers = data;
  g_autoptr(Report) report = report_new("run");
  hang_watch_look(observers->hangs, is_no_server, watch, report);
  bool found = report->findings->len;
  if (found) output_filter(report, NULL);
  if (!report->footer->len || (found && !report->findings->len)) return;
  observers->saw_hang |= report_count(report, SEVERITY_ERROR) > 0;
  g_autoptr(GString) text = g_string_new(found ? "" : "gpuguard: ");
  report_load_sources(report);
  for (guint i = 0; i < report->findings->len; i++)
    write_text_finding(text, report->findings->pdata[i], stream_wants_colour(stderr));
  append_terminal_lines(text, report->footer->str);
  print_apart(text);
}

// Without a terminal, the panel is printed once there are steps, and then each minute.
static void print_panel(Observers *observers, const Job *recent, bool hangs) {
  gint64 now = g_get_monotonic_time();
  const Result *main = job_main_result(recent);
  if (now < observers->print_us || !main || !timed_loop(main)) return;
  observers->print_us = now + PRINT_US;
  g_autoptr(GPtrArray) lines = panel_lines(recent, hangs, PRINTED_LINES);
  g_autoptr(GString) text = g_string_new("");
  for (guint i = 0; i < lines->len; i++)
    g_string_append_printf(text, "%s\n", (char *)lines->pdata[i]);
  print_apart(text);
}

static void refresh(void *data, Watch *watch) {
  Observers *observers = data;
  gint64 now = g_get_monotonic_time();
  guint rows = observers->terminal ? terminal_rows(observers->terminal) : 0;
  bool prints = observers->options->live && !observers->terminal && now >= observers->print_us;
  if (now < observers->refresh_us || !(rows || prints || observers->server)) return;
  observers->refresh_us = now + REFRESH_US;
  bool hangs = observers->hangs && hang_watch_sees_hang(observers->hangs);
  g_autoptr(Job) recent = job_settle(watch_recent(watch));
  if (prints) print_panel(observers, recent, hangs);
  rows = rows ? terminal_rows(observers->terminal) : 0;
  g_autoptr(GPtrArray) lines = rows ? panel_lines(recent, hangs, rows) : NULL;
  if (lines) terminal_draw(observers->terminal, lines);
  g_autoptr(Job) totals = observers->server ? job_settle(watch_totals(watch)) : NULL;
  if (totals)
    http_server_show(observers->server, metrics_update(observers->metrics, totals, recent, hangs));
}

void observers_start(Observers *observers, const char *folder, GArray *list) {
  const RunOptions *options = observers->options;
  if (options->hang_s) {
    observers->hangs = hang_watch_new(folder, options->hang_s);
    g_array_append_vals(list, &(Observer){look_for_hangs, observers}, 1);
  }
  if (observers->server) http_server_start(observers->server);
  if (options->live || options->metrics)
    g_array_append_vals(list, &(Observer){refresh, observers}, 1);
}

bool observers_saw_hang(const Observers *observers) {
  return observers->saw_hang;
}

void observers_free(Observers *observers, bool program_succeeded) {
  g_clear_pointer(&observers->terminal, terminal_close);
  g_clear_pointer(&observers->server, http_server_free);
  g_clear_pointer(&observers->metrics, metrics_free);
  if (observers->hangs) hang_watch_finish(observers->hangs, program_succeeded);
  g_clear_pointer(&observers->hangs, hang_watch_free);
  g_free(observers);
}
