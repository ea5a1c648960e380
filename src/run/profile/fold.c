#include "run/profile/fold.h"

#include <string.h>

#include "run/profile/landmarks.h"
#include "run/profile/ranks/meter.h"
#include "run/rules/host_time.h"
#include "run/symbols/known_code.h"

enum {
  PLAYED_TASKS = 30 * 1000 * 1000,  // in all the replays
  MOST_KEPT_TASKS = 1000 * 1000,
  LIKELY_CAUSES = 8,
  MAX_DEVICES = 64,
};

// Those that work in the steps. A server sets nothing aside.
static GArray *devices_of(const Process *process, const Loop *loop, bool is_server) {
  uint64_t used = 0;
  uint32_t first = g_array_index(loop->steps, uint32_t, loop->warm_steps);
  guint aside = 0;
  for (Cursor cursor = cursor_start(process); cursor_next(&cursor);) {
    const Event *event = &cursor.event;
    if (event->index >= loop->end_event) break;
    if (event->index >= first && event->stream && op_is_work(event->op) && event_ran(event) &&
        (is_server || !loop_aside_at(loop, event->index, &aside)))
      used |= 1ULL << (unsigned)process_stream(process, event->stream)->device % MAX_DEVICES;
  }
  GArray *devices = g_array_new(FALSE, FALSE, sizeof(int));
  for (int device = 0; device < MAX_DEVICES; device++)
    if ((used ? used : 1) >> device & 1) g_array_append_val(devices, device);
  return devices;
}

static void add_between_loops(Profile *profile, const Measurements *measured, uint64_t from_ns,
                              uint64_t to_ns, PhaseKind phase) {
  if (to_ns <= from_ns) return;
  double saving = samples_time_in(measured->samples, CODE_SAVES, from_ns, to_ns);
  profile->phase_us[PHASE_SAVING] += saving;
  profile->phase_us[phase] += (double)(to_ns - from_ns) / 1e3 - saving;
}

// The main loop's time is known from its segments, and lasts until the device is done.
static void add_other_phases(Profile *profile, const Measurements *measured) {
  const Process *process = measured->process;
  const Loop *main = process_loop(process, process->main_loop);
  double main_us = 0;
  for (int phase = 0; phase < PHASE_COUNT; phase++) main_us += profile->phase_us[phase];
  uint64_t at = process->start_ns;
  for (guint i = 0; i < process->loops->len; i++) {
    const Loop *loop = process_loop(process, i);
    add_between_loops(profile, measured, at, loop->start_ns,
                      loop <= main ? PHASE_START_UP : PHASE_AFTERWARDS);
    at = MAX(at, loop->start_ns);
    uint64_t end = MAX(loop == main ? at + (uint64_t)MIN(main_us * 1e3, 1e18) : loop->end_ns, at);
    bool evaluates =
        !loop->trains && ((main->trains && loop->runs_model) ||
                          loop_is_named_evaluation(&loop->source.loop, &main->source.loop));
    if (loop != main)
      profile->phase_us[evaluates ? PHASE_EVALUATION : PHASE_OTHER_LOOPS] +=
          (double)(end - at) / 1e3;
    at = end;
  }
  add_between_loops(profile, measured, at, process->end_ns, PHASE_AFTERWARDS);
}

// A known loop has been replayed before, so one timeline of each further stretch will do.
static guint keeping_stride(const Analysis *analysis, const Loop *main, uint64_t calls) {
  if (main->followed && !main->resumes) return G_MAXUINT;
  size_t plays = (size_t)2 * (analysis->stalls->len + LIKELY_CAUSES);
  return 1 + calls / CLAMP(PLAYED_TASKS / plays, SEGMENT_CALLS, MOST_KEPT_TASKS);
}

typedef struct {
  guint stride, seen;
  double tasks, kept_tasks;
} Keeper;

static void keep_or_free(Folded *folded, Keeper *keeper, Timeline *timeline, bool in_main_loop) {
  guint count = timeline->tasks->len;
  bool steady = count && timeline_task(timeline, count - 1)->phase != PHASE_WARM_UP;
  keeper->tasks += steady ? count : 0;
  if (!steady || keeper->seen++ % keeper->stride) {
    timeline_free(timeline);
    return;
  }
  keeper->kept_tasks += count;
  g_array_append_vals(folded->kept, &(Kept){timeline, in_main_loop}, 1);
}

static void report_causes(const Analysis *analysis, const Folded *folded) {
  const Profile *profile = folded->profile;
  g_autofree double *idle_us = g_new0(double, analysis->stalls->len);
  for (guint id = 1; id < analysis->stalls->len; id++)
    idle_us[id] = profile_charged_us(profile, NULL, id);
  blames_report(folded->blames, idle_us, profile_per_step(profile, profile->all.us),
                profile->all.steps);
}

static void keep_typical(Folded *folded, const Loop *loop, Kernels *kernels) {
  g_autoptr(GPtrArray) own = g_ptr_array_new();
  for (guint i = 0; i < folded->kept->len; i++) {
    const Kept *kept = &g_array_index(folded->kept, Kept, i);
    if (kept->in_main_loop) g_ptr_array_add(own, kept->timeline);
  }
  if (!own->len) return;
  const Timeline *timeline = own->pdata[(own->len - 1) / 2];
  Detail *detail = detail_new(timeline, 0, timeline->tasks->len, folded->process, kernels);
  detail->first_step = loop->steps_before + timeline_task(timeline, 0)->step;
  folded->details[DETAIL_TYPICAL] = detail;
}

void handover_clear(Handover *handover) {
  g_clear_pointer(&handover->lanes, g_array_unref);
  g_clear_pointer(&handover->states, g_array_unref);
}

// Slots and Stalls are numbered anew in each stretch.
static void take_over(const Handover *handover, Cutter *cutter, Profile *profile,
                      Backlog *backlog) {
  cutter_inherit_lanes(cutter, handover->lanes);
  memcpy(backlog->lanes, handover->backlog.lanes, sizeof backlog->lanes);
  for (guint i = 0; i < handover->states->len; i++) {
    const IdleState *old = &g_array_index(handover->states, IdleState, i);
    for (guint j = 0; j < profile->devices->len; j++) {
      IdleState *state = &profile_device(profile, j)->state;
      if (state->device == old->device) state->covered = old->covered;
    }
  }
}

// A program that keeps making streams would run out of lanes.
static void hand_over(Folded *folded, const Timeline *timeline, const Backlog *backlog) {
  handover_clear(&folded->handover);
  if (timeline->lanes->len > MAX_LANES / 2) return;
  folded->handover = (Handover){g_array_copy(timeline->lanes), *backlog,
                                g_array_new(FALSE, FALSE, sizeof(IdleState))};
  for (guint i = 0; i < folded->profile->devices->len; i++)
    g_array_append_val(folded->handover.states, profile_device(folded->profile, i)->state);
}

// Without a handover, the first steps only show how far the device is behind.
static void lead_in(Loop *loop) {
  enum { QUEUED_CALLS = 2048 };
  while (2 * (loop->warm_steps + 1) <= loop->steps->len &&
         g_array_index(loop->steps, uint32_t, loop->warm_steps) - loop->first_event < QUEUED_CALLS)
    loop->warm_steps++;
}

Folded fold_process(Analysis *analysis, const Measurements *measured, Kernels *kernels,
                    const Handover *handover) {
  const Process *process = measured->process;
  Folded folded = {process, .kept = g_array_new(FALSE, FALSE, sizeof(Kept))};
  if (process->main_loop < 0) return folded;
  const Loop *main = process_loop(process, process->main_loop);
  bool takes_over = main->continues && handover->lanes;
  if (main->followed && !takes_over) lead_in((Loop *)main);
  uint32_t main_calls = main->end_event - main->first_event;
  Keeper keepers[2] = {
      {.stride = keeping_stride(analysis, main, process->event_count - main_calls)},
      {.stride = keeping_stride(analysis, main, main_calls)}};
  g_autoptr(GArray) devices = devices_of(process, main, samples_are_of_server(measured->samples));
  folded.profile = run_profile_new(devices);
  PeerMeter *peers = peer_meter_new(analysis, measured, kernels);
  folded.blames = blames_new(analysis, process, measured->samples);
  Cutter *cutter = cutter_new(measured);
  for (guint i = 0; i < process->loops->len; i++) {
    const Loop *loop = process_loop(process, i);
    Backlog backlog = {0};
    if (takes_over) take_over(handover, cutter, folded.profile, &backlog);
    cutter_start(cutter, loop);
    for (Timeline *timeline; (timeline = cutter_next(cutter, &backlog));) {
      g_autofree Times *times = g_new(Times, timeline->tasks->len + 1);
      timeline_recall(timeline, times, &backlog);
      if (loop == main) host_time_explain(timeline, measured, folded.blames);
      if (loop == main) peer_meter_add(peers, folded.profile, timeline, times);
      if (loop == main) profile_add(folded.profile, timeline, times);
      if (loop == main) landmarks_note(folded.details, timeline, folded.profile, process, kernels);
      if (loop == main) hand_over(&folded, timeline, &backlog);
      keep_or_free(&folded, &keepers[loop == main], timeline, loop == main);
    }
  }
  cutter_free(cutter);
  folded.other_scale = keepers[false].tasks / MAX(keepers[false].kept_tasks, 1);
  profile_close(folded.profile);
  if (folded.profile->sampled_us > 0)
    blames_scale_work(folded.blames, folded.profile->anchored_us / folded.profile->sampled_us);
  add_other_phases(folded.profile, measured);
  folded.peers = peer_meter_finish(peers, folded.blames, folded.profile);
  report_causes(analysis, &folded);
  keep_typical(&folded, main, kernels);
  return folded;
}

void folded_clear(Folded *folded) {
  for (guint i = 0; i < folded->kept->len; i++)
    timeline_free(g_array_index(folded->kept, Kept, i).timeline);
  g_array_unref(folded->kept);
  handover_clear(&folded->handover);
  g_clear_pointer(&folded->profile, run_profile_free);
  g_clear_pointer(&folded->blames, blames_free);
}
