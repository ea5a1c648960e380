// A window of each long loop is played as it ran, with each fix alone, with all fixes, and with all
// but each. The differences are scaled from the windows to the whole steady state. Processes run
// side by side, so a finding is worth the most that it saves in any one.
#include "run/profile/savings.h"

#include <math.h>

#include "report/escape.h"
#include "report/files.h"
#include "report/writers.h"

enum {
  MAX_LOOPS = 8,
  MAX_WINDOW = 60000,  // calls
  MIN_WINDOW = 2000,
  PLAYED_TASKS = 40 * 1000 * 1000,  // in all
  NAMED_IN_HEADLINE = 4,
};

// A difference under this share of the steady state is beyond the method.
static const double negligible = 0.02;

typedef struct {
  double alone_us;
  double last_us;  // once all the others are fixed
} Worth;

typedef struct {
  Worth *stalls;  // by id
  double all_us, steady_us;
} Totals;

static Finding *finding_of(const Analysis *analysis, guint id) {
  return ((Stall *)analysis->stalls->pdata[id])->finding;
}

// The fixes that the report asks for, and that this timeline would notice.
static bool *fixes_in(const Analysis *analysis, const Timeline *timeline) {
  bool *fixes = g_new0(bool, analysis->stalls->len);
  for (guint i = 0; i < timeline->tasks->len; i++) {
    const Task *task = timeline_task(timeline, i);
    if (task->stall) fixes[task->stall] = finding_of(analysis, task->stall);
    if (task->waste) fixes[task->waste] = finding_of(analysis, task->waste);
  }
  return fixes;
}

static void weigh_window(const Analysis *analysis, const Timeline *timeline, double scale,
                         Totals *totals) {
  g_autofree bool *all = fixes_in(analysis, timeline);
  g_autofree bool *one = g_new0(bool, analysis->stalls->len);
  double now = timeline_play(timeline, NULL, NULL), best = timeline_play(timeline, all, NULL);
  totals->all_us += MAX(now - best, 0) * scale;
  totals->steady_us += now * scale;
  for (guint id = 1; id < analysis->stalls->len; id++) {
    if (!all[id]) continue;
    one[id] = true;
    all[id] = false;
    totals->stalls[id].alone_us += MAX(now - timeline_play(timeline, one, NULL), 0) * scale;
    totals->stalls[id].last_us += MAX(timeline_play(timeline, all, NULL) - best, 0) * scale;
    one[id] = false;
    all[id] = true;
  }
}

static Replay *replay_new(const Analysis *analysis, const Process *process, Timeline *timeline) {
  g_autofree bool *fixes = fixes_in(analysis, timeline);
  Replay *replay = g_new(Replay, 1);
  guint count = timeline->tasks->len + 1;
  *replay = (Replay){process, timeline, g_new0(Times, count), g_new0(Times, count), 0, 0};
  replay->now_us = timeline_play(timeline, NULL, replay->now);
  replay->fixed_us = timeline_play(timeline, fixes, replay->fixed);
  return replay;
}

void replay_free(Replay *replay) {
  if (!replay) return;
  timeline_free(replay->timeline);
  g_free(replay->now);
  g_free(replay->fixed);
  g_free(replay);
}

static double loop_ns(const Loop *loop) {
  return loop->end_ns > loop->start_ns ? (double)(loop->end_ns - loop->start_ns) : 1;
}

static int longest_first(const void *a, const void *b) {
  double first = loop_ns(*(Loop *const *)a), second = loop_ns(*(Loop *const *)b);
  return (first < second) - (first > second);
}

// The loops that are left out are taken to be like the others. Returns the longest one's timeline.
static Timeline *weigh_process(const Analysis *analysis, const Measurements *measured,
                               Totals *totals) {
  const GArray *all = measured->process->loops;
  g_autoptr(GPtrArray) loops = g_ptr_array_new();
  for (guint i = 0; i < all->len; i++) g_ptr_array_add(loops, &g_array_index(all, Loop, i));
  g_ptr_array_sort(loops, longest_first);
  guint count = MIN(loops->len, MAX_LOOPS);
  double all_ns = 0, chosen_ns = 0;
  for (guint i = 0; i < loops->len; i++) {
    all_ns += loop_ns(loops->pdata[i]);
    chosen_ns += i < count ? loop_ns(loops->pdata[i]) : 0;
  }
  size_t plays =
      (size_t)2 * analysis->stalls->len * MAX(count, 1) * analysis->recording->processes->len;
  Timeline *longest = NULL;
  for (guint i = 0; i < count; i++) {
    double share;
    Timeline *timeline = window_cut(measured, loops->pdata[i],
                                    CLAMP(PLAYED_TASKS / plays, MIN_WINDOW, MAX_WINDOW), &share);
    weigh_window(analysis, timeline, all_ns / chosen_ns / share, totals);
    if (longest)
      timeline_free(timeline);
    else
      longest = timeline;
  }
  return longest;
}

static json_t *json_us(double us) {
  return json_real(round(us * 10) / 10);
}

static void set_worth(Finding *finding, Worth worth) {
  const json_t *known = json_object_get(finding->extra, "saving_with_others_us");
  finding->cost.saving_us = MAX(finding->cost.saving_us, worth.alone_us);
  json_object_set_new(finding->extra, "saving_with_others_us",
                      json_us(MAX(json_number_value(known), worth.last_us)));
}

static int race_rank(const Finding *finding) {
  return g_str_equal(finding->rule, "stream-race") ? (int)finding->severity : 0;
}

// Wrong results come before slow ones.
static int most_valuable_first(const void *a, const void *b) {
  const Finding *first = *(Finding *const *)a, *second = *(Finding *const *)b;
  if (race_rank(first) != race_rank(second)) return race_rank(second) - race_rank(first);
  return (first->cost.saving_us < second->cost.saving_us) -
         (first->cost.saving_us > second->cost.saving_us);
}

static void describe_step(Report *report, const Replay *replay, bool has_fixes) {
  g_autoptr(GArray) idle = timeline_idle(replay->timeline, replay->now, replay->now_us);
  double steps = MAX(replay->timeline->steps->len, 1), idle_us = 0, now = MAX(replay->now_us, 1e-3);
  for (guint i = 0; i < idle->len; i++)
    idle_us += g_array_index(idle, Idle, i).end - g_array_index(idle, Idle, i).start;
  double fixed = MIN(replay->fixed_us, now);
  json_object_set_new(report->summary, "step_us", json_us(now / steps));
  json_object_set_new(report->summary, "gpu_idle_us", json_us(idle_us / steps));
  json_object_set_new(report->summary, "predicted_step_us", json_us(fixed / steps));
  GString *text = report->headline;
  g_string_append(text, "A step takes ");
  append_duration(text, now / steps);
  g_string_append_printf(text, ", and the GPU sits idle for about %.0f%% of it.\n",
                         100 * idle_us / now);
  if (!has_fixes) return;
  if (now - fixed < negligible * now) {
    g_string_append(
        text, "Fixing the stalls would save next to nothing (estimated by replaying the run).\n");
    return;
  }
  g_string_append(text, "With every stall fixed it would take ");
  append_duration(text, fixed / steps);
  g_string_append_printf(text, ", %.0f%% less (estimated by replaying the run).\n",
                         100 * (now - fixed) / now);
}

static bool pays_only_together(Worth worth, const Totals *totals) {
  return worth.last_us > 1.5 * worth.alone_us &&
         worth.last_us - worth.alone_us > negligible * totals->steady_us;
}

// The findings of one line differ in their library's line.
static void append_name(GString *names, const Finding *finding) {
  g_string_append_printf(names, "%s%s:%d", names->len ? ", " : "", path_shorten(finding->path),
                         finding->line);
  const char *inner = json_string_value(json_object_get(finding->extra, "library_line"));
  g_autofree char *file = inner ? g_path_get_basename(inner) : NULL;
  if (file) g_string_append_printf(names, " (in %s)", file);
}

// While one wait remains, the host can't run ahead, and removing the others gains little.
static void describe_group(Analysis *analysis, const Totals *totals) {
  json_t *members = json_array();
  g_autoptr(GString) names = g_string_new(NULL);
  double one_by_one = 0;
  for (guint id = 1; id < analysis->stalls->len; id++) {
    const Finding *finding = finding_of(analysis, id);
    one_by_one += totals->stalls[id].alone_us;
    if (!finding || !pays_only_together(totals->stalls[id], totals)) continue;
    if (json_array_size(members) < NAMED_IN_HEADLINE) append_name(names, finding);
    json_array_append_new(
        members, json_pack("{s:s,s:o,s:i,s:O*}", "rule", finding->rule, "path",
                           json_text(path_shorten(finding->path)), "line", finding->line,
                           "library_line", json_object_get(finding->extra, "library_line")));
  }
  bool masked = json_array_size(members) > 1 && totals->all_us > 1.25 * one_by_one;
  if (!masked) json_array_clear(members);
  json_object_set_new(analysis->report->summary, "fix_together", members);
  if (!masked) return;
  GString *text = analysis->report->headline;
  g_string_append_printf(text, "%s%s mask each other, and pay only if fixed together: ", names->str,
                         json_array_size(members) > NAMED_IN_HEADLINE ? " and more" : "");
  append_duration(text, totals->all_us);
  g_string_append(text, " over the run, against ");
  append_duration(text, one_by_one);
  g_string_append(text, " for the single savings added up.\n");
}

Replay *savings_estimate(Analysis *analysis, const Measurements *measured) {
  const Process *main = analysis_main_process(analysis);
  Replay *replay = NULL;
  double all_us = 0;
  for (guint i = 0; i < analysis->recording->processes->len; i++) {
    g_autofree Worth *worths = g_new0(Worth, analysis->stalls->len);
    Totals totals = {worths, 0, 0};
    Timeline *timeline = weigh_process(analysis, &measured[i], &totals);
    bool has_fixes = false;
    for (guint id = 1; id < analysis->stalls->len; id++) {
      if (finding_of(analysis, id)) set_worth(finding_of(analysis, id), worths[id]);
      has_fixes |= finding_of(analysis, id) != NULL;
    }
    all_us = MAX(all_us, totals.all_us);
    if (timeline && measured[i].process == main) {
      replay = replay_new(analysis, main, timeline);
      describe_step(analysis->report, replay, has_fixes);
      describe_group(analysis, &totals);
    } else if (timeline) {
      timeline_free(timeline);
    }
  }
  json_object_set_new(analysis->report->summary, "saving_us", json_us(all_us));
  g_ptr_array_sort(analysis->report->findings, most_valuable_first);
  return replay;
}
