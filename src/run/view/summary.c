// What the report says about the run as a whole: what was seen, what a step does, what is missing.
#include <math.h>

#include "report/escape.h"
#include "report/writers.h"
#include "run/timeline/steps.h"
#include "run/view/view.h"

enum { LAUNCHES, GRAPH_LAUNCHES, UPLOADS, DOWNLOADS, WAITS, ALLOCATIONS, COUNTER_COUNT };
static const char *const COUNTER_NAMES[] = {"launches",  "graph_launches", "uploads",
                                            "downloads", "waits",          "allocations"};

static int counter_of(const Event *event) {
  Effect effect = event_effect(event);
  if (!effect) return COUNTER_COUNT;
  if (event->op == OP_LAUNCH) return LAUNCHES;
  if (event->op == OP_GRAPH_LAUNCH) return GRAPH_LAUNCHES;
  if (event->op == OP_ALLOC) return ALLOCATIONS;
  if (effect == EFFECT_WAIT) return WAITS;
  if (effect_is_download(effect)) return DOWNLOADS;
  return event->op == OP_COPY && is_host_memory(event->src_kind) ? UPLOADS : COUNTER_COUNT;
}

static void count_main_loop(const Process *process, uint64_t *counts) {
  g_auto(StepTracker) steps = step_tracker(process);
  guint aside = 0;
  for (Cursor cursor = cursor_start(process); cursor_next(&cursor);) {
    if (step_tracker_next(&steps, &cursor.event) && (int)steps.loop_index == process->main_loop &&
        !loop_aside_at(steps.loop, cursor.event.index, &aside)) {
      counts[counter_of(&cursor.event)]++;
    }
  }
}

static void describe_steady_state(Report *report, const Process *process) {
  const Loop *loop = &g_array_index(process->loops, Loop, process->main_loop);
  double steps = loop->steps->len;
  uint64_t counts[COUNTER_COUNT + 1] = {0};
  count_main_loop(process, counts);
  json_t *per_step = json_object();
  GString *text = report->footer;
  g_string_append_printf(text, "Steady state: %u steps, %s%s. Per step:", loop->steps->len,
                         loop->region ? "marked as " : "found by repetition",
                         loop->region ? loop->region : "");
  const char *separator = " ";
  for (int i = 0; i < COUNTER_COUNT; i++) {
    double average = round((double)counts[i] / steps * 100) / 100;
    json_object_set_new(per_step, COUNTER_NAMES[i], json_real(average));
    if (i != LAUNCHES && average == 0) continue;
    g_autofree char *name = g_strdelimit(g_strdup(COUNTER_NAMES[i]), "_", ' ');
    g_string_append_printf(text, "%s%s %g", separator, name, average);
    separator = ", ";
  }
  g_string_append(text, ".\n");
  json_object_set_new(report->summary, "steps", json_integer(loop->steps->len));
  json_object_set_new(report->summary, "per_step", per_step);
  if (loop->region) json_object_set_new(report->summary, "region", json_text(loop->region));
}

static void add_count(json_t *counts, const char *name, uint64_t count) {
  if (!g_utf8_validate(name, -1, NULL)) return;
  count += json_integer_value(json_object_get(counts, name));
  json_object_set_new(counts, name, json_integer((json_int_t)count));
}

static void count_calls(const Process *process, json_t *counts) {
  g_autofree uint64_t *by_site = g_new0(uint64_t, process->sites->len);
  for (Cursor cursor = cursor_start(process); cursor_next(&cursor);) {
    const Event *event = &cursor.event;
    bool is_call =
        op_is_driver_call(event->op) && !(event->flags & (CALL_CONTINUED | CALL_FORBIDDEN));
    by_site[event->site] += event->flags & CALL_POLLED ? event->bytes : is_call;
  }
  for (guint site = 1; site < process->sites->len; site++) {
    if (by_site[site]) add_count(counts, process_site(process, site)->call, by_site[site]);
  }
}

static void describe_processes(Report *report, const Recording *recording) {
  json_t *list = json_array(), *by_name = json_object();
  uint64_t calls = 0;
  for (guint i = 0; i < recording->processes->len; i++) {
    const Process *process = recording->processes->pdata[i];
    calls += process->call_count;
    count_calls(process, by_name);
    json_array_append_new(
        list, json_pack("{s:i, s:o, s:I}", "pid", process->pid, "command",
                        json_text(process->command), "calls", (json_int_t)process->call_count));
  }
  json_object_set_new(report->summary, "calls", json_integer((json_int_t)calls));
  json_object_set_new(report->summary, "calls_by_name", by_name);
  json_object_set_new(report->summary, "processes", list);
  guint count = recording->processes->len;
  g_string_append_printf(report->footer,
                         "Watched %" G_GUINT64_FORMAT " driver calls in %u process%s.\n", calls,
                         count, count == 1 ? "" : "es");
}

// Gives each key a line of the text, and takes ownership of the set.
static json_t *list_each(json_t *set, GString *text, const char *lead) {
  json_t *names = json_array(), *count = NULL;
  const char *name = NULL;
  json_object_foreach(set, name, count) {
    json_array_append_new(names, json_string(name));
    g_string_append_printf(text, "%s%s.\n", lead, name);
  }
  json_decref(set);
  return names;
}

static void describe_gaps(Report *report, const Recording *recording) {
  g_autoptr(GString) text = g_string_new("");
  for (guint i = 0; i < recording->lost->len; i++) {
    g_string_append_printf(text, "This report is partial: %s\n", (char *)recording->lost->pdata[i]);
  }
  json_t *unwatched = json_object(), *limitations = json_object();
  for (guint i = 0; i < recording->processes->len; i++) {
    const Process *process = recording->processes->pdata[i];
    for (guint j = 0; j < process->unwatched->len; j++) {
      add_count(unwatched, process->unwatched->pdata[j], 1);
    }
    for (guint j = 0; j < process->limitations->len; j++) {
      add_count(limitations, process->limitations->pdata[j], 1);
    }
    if (process->state == LOG_RECORDING) continue;
    const char *why = process->state == LOG_STOPPED_AT_CAP ? "it reached the cap (--max-log)"
                      : process->state == LOG_DAMAGED      ? "it is damaged or cut off"
                                                           : g_strerror(process->error);
    g_string_append_printf(text, "This report is partial: the log of process %d ends early: %s.\n",
                           process->pid, why);
  }
  json_object_set_new(report->summary, "partial", json_boolean(text->len > 0));
  json_object_set_new(report->summary, "unwatched",
                      list_each(unwatched, text, "Not watched: this driver's newer version of "));
  json_object_set_new(report->summary, "limitations", list_each(limitations, text, "Not seen: "));
  g_string_prepend(report->headline, text->str);
}

static void advise_on_lines(Report *report) {
  for (guint i = 0; i < report->findings->len; i++) {
    if (((Finding *)report->findings->pdata[i])->line) continue;
    g_string_append(report->footer, "For source lines in place of offsets, build with -g.\n");
    return;
  }
}

void summary_write(Analysis *analysis) {
  Report *report = analysis->report;
  const Process *main = analysis_main_process(analysis);
  if (main->main_loop >= 0) {
    describe_steady_state(report, main);
  } else {
    json_object_set_new(report->summary, "steps", json_integer(0));
    g_string_append(report->footer,
                    "No steady state: no GPU work repeated, and no hot region was marked.\n");
  }
  describe_processes(report, analysis->recording);
  describe_gaps(report, analysis->recording);
  advise_on_lines(report);
}
