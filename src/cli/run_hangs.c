// A command that watches one rank can't tell who is absent. Where the ranks share a kept folder,
// the lowest one that hangs puts their records together.
#include "cli/run_hangs.h"

#include "report/escape.h"
#include "report/files.h"
#include "report/writers.h"
#include "run/rules/hang/hang.h"
#include "run/view/live/live.h"

// The others reach the limit a little later. From then on it looks ever more seldom.
enum { FIRST_LOOK_US = G_USEC_PER_SEC };

struct HangAlarm {
  const RunOptions *options;
  HangWatch *hangs;
  char *folder, *shared;  // the second is NULL unless other ranks' folders are in it
  bool has_rung;
  // Of the hang that lasts:
  gint64 since_us, look_us;  // or 0
  guint told;                // how many processes have been reported on
};

HangAlarm *hang_alarm_new(const RunOptions *options, const char *folder) {
  HangAlarm alarm = {options, hang_watch_new(folder, options->hang_s), .folder = g_strdup(folder)};
  if (options->keep_log && options->place.rank >= 0) alarm.shared = g_path_get_dirname(folder);
  return g_memdup2(&alarm, sizeof alarm);
}

void print_apart(GString *text) {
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

// False if its line is accepted.
static bool stands(HangAlarm *alarm, Report *report) {
  output_filter(report, NULL);
  alarm->has_rung |= report_count(report, SEVERITY_ERROR) > 0;
  return report->findings->len;
}

static void print(Report *report) {
  g_autoptr(GString) text = g_string_new(report->findings->len ? "" : "gpuguard: ");
  report_load_sources(report);
  for (guint i = 0; i < report->findings->len; i++)
    write_text_finding(text, report->findings->pdata[i], stream_wants_colour(stderr));
  append_terminal_lines(text, report->footer->str);
  print_apart(text);
}

static bool is_lowest(const HangAlarm *alarm) {
  for (int rank = 0; rank < alarm->options->place.rank; rank++) {
    g_autofree char *folder = folder_of_rank(alarm->shared, rank);
    if (hang_lasts_in(folder)) return false;
  }
  return true;
}

static void look_at_the_others(HangAlarm *alarm) {
  gint64 now_us = g_get_monotonic_time();
  if (!alarm->look_us || now_us < alarm->look_us) return;
  alarm->look_us = now_us + 2 * (now_us - alarm->since_us);
  if (!is_lowest(alarm)) return;
  g_autoptr(Report) report = report_new("run");
  int missing = 0;
  guint count = hang_find_lasting(alarm->shared, report, &missing);
  if (count && !missing) alarm->look_us = 0;
  if (count <= alarm->told) return;
  alarm->told = count;
  if (stands(alarm, report)) print(report);
}

void hang_alarm_look(void *data, Watch *watch) {
  HangAlarm *alarm = data;
  g_autoptr(Report) report = report_new("run");
  hang_watch_look(alarm->hangs, is_no_server, watch, report);
  if (report->findings->len) {
    bool kept = alarm->shared && hang_lasts_in(alarm->folder);
    bool speaks = !kept || !launcher_job_is_large(alarm->options->place);
    const Finding *finding = report->findings->pdata[0];
    alarm->told = speaks ? json_array_size(json_object_get(finding->extra, "ranks")) : 0;
    alarm->since_us = g_get_monotonic_time();
    alarm->look_us = kept ? alarm->since_us + FIRST_LOOK_US : 0;
    if (stands(alarm, report) && speaks) print(report);
  } else if (report->footer->len && alarm->told) {
    print(report);
  }
  if (hang_alarm_is_on(alarm)) look_at_the_others(alarm);
}

bool hang_alarm_is_on(const HangAlarm *alarm) {
  return hang_watch_sees_hang(alarm->hangs);
}

bool hang_alarm_has_rung(const HangAlarm *alarm) {
  return alarm->has_rung;
}

void hang_alarm_free(HangAlarm *alarm, bool program_succeeded) {
  hang_watch_finish(alarm->hangs, program_succeeded);
  hang_watch_free(alarm->hangs);
  g_free(alarm->folder);
  g_free(alarm->shared);
  g_free(alarm);
}
