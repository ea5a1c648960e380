#include "cli/run_observers.h"

#include "cli/run_hangs.h"
#include "log/settings.h"
#include "report/error.h"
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
  HangAlarm *hangs;
  bool live;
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
  if (!option_read_seconds("--hang", text, 1, LONGEST_S, &options->hang_s, error)) return false;
  g_string_append_printf(options->launch.settings, SETTING_HANG "=%.0f\n", options->hang_s * 1e3);
  return true;
}

Observers *observers_new(const RunOptions *options, GError **error) {
  Observers observers = {options, .print_us = g_get_monotonic_time() + FIRST_PRINT_US};
  // A launcher gives all its commands one screen, and one address.
  LauncherPlace place = options->place;
  observers.live = options->live && (!place.job || place.rank == 0);
  // The terminal comes first, so that its guard has no socket.
  observers.terminal = observers.live ? terminal_open() : NULL;
  if (options->metrics &&
      !(observers.server = http_server_new(options->metrics, place.local_rank, error))) {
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
  bool prints = observers->live && !observers->terminal && now >= observers->print_us;
  if (now < observers->refresh_us || !(rows || prints || observers->server)) return;
  observers->refresh_us = now + REFRESH_US;
  bool hangs = observers->hangs && hang_alarm_is_on(observers->hangs);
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
    observers->hangs = hang_alarm_new(options, folder);
    g_array_append_vals(list, &(Observer){hang_alarm_look, observers->hangs}, 1);
  }
  if (observers->server) http_server_start(observers->server);
  if (observers->live || options->metrics)
    g_array_append_vals(list, &(Observer){refresh, observers}, 1);
}

bool observers_saw_hang(const Observers *observers) {
  return observers->hangs && hang_alarm_has_rung(observers->hangs);
}

void observers_free(Observers *observers, bool program_succeeded) {
  g_clear_pointer(&observers->terminal, terminal_close);
  g_clear_pointer(&observers->server, http_server_free);
  g_clear_pointer(&observers->metrics, metrics_free);
  if (observers->hangs) hang_alarm_free(observers->hangs, program_succeeded);
  g_free(observers);
}
