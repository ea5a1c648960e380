// What the report says about the run as a whole: what was seen, what a step does, what is missing.
#include <math.h>

#include "log/hook_records.h"
#include "report/escape.h"
#include "report/files.h"
#include "report/writers.h"
#include "run/view/view.h"

static const char *const COUNTER_NAMES[] = {"launches",  "graph_launches", "uploads",
                                            "downloads", "waits",          "allocations"};

static void describe_steady_state(Report *report, const LoopTotals *loop) {
  json_t *per_step = json_object();
  GString *text = report->footer;
  g_string_append_printf(text, "Steady state: %lu steps, %s%s. Per step:", loop->steps,
                         loop->region ? "marked as " : "found by repetition",
                         loop->region ? loop->region : "");
  const char *separator = " ";
  for (int i = 0; i < COUNTER_COUNT; i++) {
    double average = round(loop->counts[i] / (double)MAX(loop->led_steps, 1) * 100) / 100;
    json_object_set_new(per_step, COUNTER_NAMES[i], json_real(average));
    if (i != LAUNCHES && average == 0) continue;
    g_autofree char *name = g_strdelimit(g_strdup(COUNTER_NAMES[i]), "_", ' ');
    g_string_append_printf(text, "%s%s %g", separator, name, average);
    separator = ", ";
  }
  g_string_append(text, ".\n");
  json_object_set_new(report->summary, "steps", json_integer((json_int_t)loop->steps));
  json_object_set_new(report->summary, "per_step", per_step);
  if (loop->region) json_object_set_new(report->summary, "region", json_text(loop->region));
}

static void add_counts(json_t *counts, const GArray *list) {
  for (guint i = 0; i < list->len; i++) {
    NameCount one = g_array_index(list, NameCount, i);
    if (!g_utf8_validate(one.name, -1, NULL)) continue;
    one.count += json_integer_value(json_object_get(counts, one.name));
    json_object_set_new(counts, one.name, json_integer((json_int_t)one.count));
  }
}

static void list_process(json_t *list, const ProcessName *process) {
  json_array_append_new(
      list, json_pack("{s:i, s:o, s:I}", "pid", process->pid, "command",
                      json_text(process->command), "calls", (json_int_t)process->calls));
}

static void describe_processes(Report *report, const Job *job) {
  json_t *list = json_array(), *by_name = json_object();
  uint64_t calls = 0;
  for (guint i = 0; i < job->results->len; i++) {
    const Result *process = job_result(job, i);
    calls += process->calls;
    add_counts(by_name, process->calls_by_name);
    const GArray *retired = process->retired ? process->retired->processes : NULL;
    if (!retired)
      list_process(list, &(ProcessName){process->pid, process->command, process->calls});
    for (guint j = 0; retired && j < retired->len; j++)
      list_process(list, &g_array_index(retired, ProcessName, j));
  }
  json_object_set_new(report->summary, "calls", json_integer((json_int_t)calls));
  json_object_set_new(report->summary, "calls_by_name", by_name);
  json_object_set_new(report->summary, "processes", list);
  guint count = json_array_size(list);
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

// The last of a merged job sums up its missing ranks.
static void describe_lost(GString *text, const Job *job) {
  enum { SHOWN = 8 };
  guint count = job->lost->len, hidden = job->merged && count > SHOWN + 2 ? count - SHOWN - 1 : 0;
  for (guint i = 0; i < count; i++) {
    if (i == SHOWN && hidden) {
      g_string_append_printf(text, "This report is partial: and %u more, named on standard error\n",
                             hidden);
      i += hidden;
    }
    g_string_append_printf(text, "This report is partial: %s\n", (char *)job->lost->pdata[i]);
  }
}

static void describe_gaps(Report *report, const Job *job) {
  g_autoptr(GString) text = g_string_new("");
  describe_lost(text, job);
  json_t *unwatched = json_object(), *limitations = json_object();
  for (guint i = 0; i < job->results->len; i++) {
    const Result *process = job_result(job, i);
    add_counts(unwatched, process->unwatched);
    add_counts(limitations, process->limitations);
    if (process->lost_calls) {
      g_string_append_printf(text,
                             "This report is partial: %lu calls of process %d went unrecorded "
                             "while its log was full (--max-log).\n",
                             process->lost_calls, process->pid);
    }
    if (process->state == LOG_RECORDING || process->state == LOG_STOPPED_ON_REQUEST) continue;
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
    const Finding *finding = report->findings->pdata[i];
    if (finding->line) continue;
    if (*finding->path == '/' && !g_file_test(finding->path, G_FILE_TEST_EXISTS))
      g_string_append_printf(
          report->footer, "%s is not there any more, so offsets stand in for its source lines.\n",
          path_shorten(finding->path));
    else
      g_string_append(report->footer, "For source lines in place of offsets, build with -g.\n");
    return;
  }
}

static void describe_share_seen(Report *report, const Job *job) {
  double share = job_seen_share(job);
  json_object_set_new(report->summary, "seen_share", json_real(floor(share * 1e4) / 1e4));
  if (share == 1) return;
  g_string_append_printf(report->headline,
                         "The program outran the analysis: times, races and wasted copies are from "
                         "%.3g%% of its calls. Stalls and memory are from all.\n",
                         floor(share * 1e3) / 10);
}

static void describe_window(Report *report, const Job *job) {
  bool windowed = false, open = false;
  for (guint i = 0; i < job->results->len; i++) {
    windowed |= job_result(job, i)->windowed;
    open |= !job_result(job, i)->ended;
  }
  if (windowed) {
    json_object_set_new(report->summary, "window", json_true());
    g_string_append(report->headline, "This is only the window of --after and --for.\n");
  } else if (open) {
    g_string_append(report->headline,
                    "This is the run so far: it is still going, or gpuguard was killed.\n");
  }
  if (open) json_object_set_new(report->summary, "open", json_true());
}

static void name_changed_sources(Report *report) {
  g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; i < report->findings->len; i++) {
    char *path = ((Finding *)report->findings->pdata[i])->path;
    if (!g_hash_table_add(seen, path) || !source_has_changed(path)) continue;
    g_string_append_printf(report->headline, "%s has changed; its lines here are as they ran.\n",
                           path_shorten(path));
  }
}

void summary_write(const Scene *scene) {
  Report *report = scene->analysis->report;
  const LoopTotals *loop = result_main_loop(scene->main);
  if (loop) {
    describe_steady_state(report, loop);
  } else {
    json_object_set_new(report->summary, "steps", json_integer(0));
    g_string_append(report->footer,
                    "No steady state: no GPU work repeated, and no hot region was marked.\n");
  }
  describe_processes(report, scene->job);
  describe_gaps(report, scene->job);
  describe_window(report, scene->job);
  describe_share_seen(report, scene->job);
  name_changed_sources(report);
  advise_on_lines(report);
}

void summary_write_race_coverage(Report *report, const Job *job) {
  RaceCoverage all = {0};
  for (guint i = 0; i < job->results->len; i++) {
    const RaceCoverage *own = &job_result(job, i)->race_coverage;
    all.launches += own->launches;
    all.unjudged += own->unjudged;
    all.unknown_graphs += own->unknown_graphs;
    all.lost_code += own->lost_code;
  }
  json_t *coverage = json_pack("{s:I,s:I}", "launches", (json_int_t)all.launches, "unjudged",
                               (json_int_t)all.unjudged);
  json_object_set_new(report->summary, "race_coverage", coverage);
  if (all.unjudged)
    g_string_append_printf(report->footer,
                           "Races: %lu of %lu launches went unjudged, in whole or in part: what "
                           "they touch is unknown, or they were skipped.\n",
                           all.unjudged, all.launches);
  if (all.unknown_graphs) {
    json_object_set_new(coverage, "unknown_graphs", json_integer((json_int_t)all.unknown_graphs));
    g_string_append_printf(report->footer,
                           "In %lu of them, a graph holds a conditional node, or another whose "
                           "work the driver doesn't show.\n",
                           all.unknown_graphs);
  }
  if (all.lost_code) {
    json_object_set_new(coverage, "lost_code", json_integer((json_int_t)all.lost_code));
    g_string_append_printf(
        report->footer,
        "Races: the log's machine code is missing or damaged (%lu of its " IMAGE_SUFFIX
        " files), so those kernels were not judged.\n",
        all.lost_code);
  }
}

void summary_write_out_of_memory(Report *report, const Job *job) {
  enum { PROCESSES_SHOWN = 4 };
  json_auto_t *list = json_array();
  for (guint i = 0; i < job->results->len; i++) {
    const Result *result = job_result(job, i);
    if (!result->out_of_memory || (result->went_on && !job->status)) continue;
    json_array_append(list, result->out_of_memory);
    if (json_array_size(list) <= PROCESSES_SHOWN)
      append_terminal_lines(report->headline, result->out_of_memory_text);
  }
  if (json_array_size(list) > PROCESSES_SHOWN)
    g_string_append(report->headline, "More processes ran out of memory; JSON has them all.\n");
  if (json_array_size(list)) json_object_set(report->summary, "out_of_memory", list);
}
