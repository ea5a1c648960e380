// The kept segments are played as they ran, with each fix alone, with all fixes, and with each
// as the last after the stalls'. The differences are scaled to the whole steady state.
#include "run/profile/savings.h"

#include "log/hash.h"
#include "run/timeline/collectives.h"
#include "run/timeline/steps.h"

static const Stall *stall_of(const Analysis *analysis, guint id) {
  return analysis->stalls->pdata[id];
}

static uint32_t speaker_of(const Analysis *analysis, uint32_t id) {
  return id && stall_of(analysis, id)->part_of ? stall_of(analysis, id)->part_of : id;
}

static void set_fix(const Analysis *analysis, bool *fixes, uint32_t speaker, bool value) {
  for (guint id = 1; id < analysis->stalls->len; id++)
    if (speaker_of(analysis, id) == speaker) fixes[id] = value;
}

// The fixes that the report asks for, and that this timeline would notice.
static bool *fixes_in(const Analysis *analysis, const Timeline *timeline) {
  bool *fixes = g_new0(bool, analysis->stalls->len);
  for (guint i = 0; i < timeline->tasks->len; i++) {
    const Task *task = timeline_task(timeline, i);
    fixes[task->stall] = fixes[task->waste] = fixes[task->cause] = true;
  }
  for (guint i = 0; i < timeline->pieces->len; i++)
    fixes[g_array_index(timeline->pieces, Piece, i).fix] = true;
  for (guint id = 1; id < analysis->stalls->len; id++) fixes[speaker_of(analysis, id)] |= fixes[id];
  for (guint id = 1; id < analysis->stalls->len; id++)
    fixes[id] = fixes[id] && stall_of(analysis, speaker_of(analysis, id))->finding;
  fixes[0] = false;
  return fixes;
}

// With few fixes, several of the questions about a timeline come to the same replay.
typedef struct {
  const Timeline *timeline;
  const bool *all;  // the fixes that it would notice
  guint count;
  bool has_asides;
  GHashTable *answers;  // of double
} Replays;

static bool has_asides(const Timeline *timeline) {
  for (guint i = 0; i < timeline->tasks->len; i++)
    if (timeline_task(timeline, i)->phase != PHASE_STEPS) return true;
  for (guint i = 0; i < timeline->pieces->len; i++)
    if (g_array_index(timeline->pieces, Piece, i).phase != PHASE_STEPS) return true;
  return false;
}

static double replayed(const Replays *replays, const bool *fixed, bool steps_only) {
  uint64_t key = hash_mix(1, 2 + (steps_only && replays->has_asides));
  for (guint id = 1; id < replays->count; id++)
    if (fixed[id] && replays->all[id]) key = hash_mix(key, id);
  double *us = g_hash_table_lookup(replays->answers, GSIZE_TO_POINTER(key));
  if (us) return *us;
  g_hash_table_insert(replays->answers, GSIZE_TO_POINTER(key), us = g_new(double, 1));
  return *us = timeline_play(replays->timeline, (Fixes){fixed, steps_only}, NULL);
}

static void weigh_segment(const Analysis *analysis, const Kept *kept, double scale, Savings *sum) {
  const Timeline *timeline = kept->timeline;
  g_autofree bool *all = fixes_in(analysis, timeline);
  guint count = analysis->stalls->len;
  g_autofree bool *one = g_new0(bool, count);
  g_autofree bool *stalls = g_new0(bool, count);
  g_autoptr(GHashTable) answers = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  Replays replays = {timeline, all, count, has_asides(timeline), answers};
  double now = replayed(&replays, one, false), best = replayed(&replays, all, false);
  sum->all_us += MAX(now - best, 0) * scale;
  if (kept->in_main_loop) {
    double saved = replayed(&replays, one, true) - replayed(&replays, all, true);
    sum->in_steps_us += MAX(saved, 0) * scale;
  }
  for (guint id = 1; id < count; id++)
    stalls[id] =
        all[id] && !rule_is_idle_cause(stall_of(analysis, speaker_of(analysis, id))->finding->rule);
  double unstalled = replayed(&replays, stalls, false);
  sum->stalls_us += MAX(now - unstalled, 0) * scale;
  for (guint id = 1; id < count; id++) {
    if (!all[id] || speaker_of(analysis, id) != id) continue;
    bool is_stall = stalls[id];
    set_fix(analysis, one, id, true);
    set_fix(analysis, stalls, id, !is_stall);
    double last = (replayed(&replays, stalls, false) - unstalled) * (is_stall ? 1 : -1);
    double alone = now - replayed(&replays, one, false);
    sum->stalls[id].alone_us += MAX(alone, 0) * scale;
    sum->stalls[id].last_us += MAX(last, 0) * scale;
    set_fix(analysis, one, id, false);
    set_fix(analysis, stalls, id, is_stall);
  }
}

// Warm-up steps are taken to gain as much as the others.
static double main_scale(const Folded *folded) {
  double steps = 0;
  for (guint i = 0; i < folded->kept->len; i++) {
    const Kept *kept = &g_array_index(folded->kept, Kept, i);
    steps += kept->in_main_loop ? kept->timeline->step_share : 0;
  }
  return steps > 0 ? process_loop(folded->process, folded->process->main_loop)->steps->len / steps
                   : 0;
}

Savings savings_estimate(const Analysis *analysis, const Folded *folded) {
  Savings savings = {.stalls = g_new0(Worth, analysis->stalls->len)};
  double scale = main_scale(folded);
  for (guint i = 0; i < folded->kept->len; i++) {
    const Kept *kept = &g_array_index(folded->kept, Kept, i);
    weigh_segment(analysis, kept, kept->in_main_loop ? scale : folded->other_scale, &savings);
  }
  return savings;
}

Replay *replay_new(const Analysis *analysis, const Detail *detail, double collective_cap_us) {
  if (!detail) return NULL;
  Timeline *timeline = detail_timeline_for(detail, analysis);
  g_autofree bool *fixes = fixes_in(analysis, timeline);
  guint count = timeline->tasks->len + 1;
  Replay *replay = g_new(Replay, 1);
  *replay = (Replay){detail, timeline, g_new0(Times, count), g_new0(Times, count), 0, 0};
  timeline_recall(timeline, replay->now, NULL);
  replay->now_us = timeline_play(timeline, (Fixes){0}, NULL);
  g_autofree Timeline *mended = g_memdup2(timeline, sizeof *timeline);
  g_autoptr(GArray) capped =
      collective_cap_us ? collectives_cap(timeline->tasks, collective_cap_us, NULL) : NULL;
  if (capped) mended->tasks = capped;
  replay->fixed_us = timeline_play(mended, (Fixes){fixes, false}, replay->fixed);
  return replay;
}

void replay_free(Replay *replay) {
  if (!replay) return;
  timeline_free(replay->timeline);
  g_free(replay->now);
  g_free(replay->fixed);
  g_free(replay);
}
