// Says which loop, step and region each event is in, once steps.c has chosen them.
#include "run/timeline/steps.h"

void regions_follow(GArray *open, const Event *event) {
  uint32_t name = event->handle;
  if (event->op == OP_HOT_BEGIN) g_array_append_val(open, name);
  for (guint i = open->len; event->op == OP_HOT_END && i-- > 0;) {
    if (g_array_index(open, uint32_t, i) != name) continue;
    g_array_remove_index(open, i);
    break;
  }
}

void regions_pass(Process *process) {
  for (Cursor cursor = cursor_start(process); process->has_regions && cursor_next(&cursor);)
    regions_follow(process->open_regions, &cursor.event);
}

const Aside *loop_aside_at(const Loop *loop, uint32_t event, guint *next) {
  for (; loop->asides && *next < loop->asides->len; ++*next) {
    const Aside *aside = &g_array_index(loop->asides, Aside, *next);
    if (event < aside->end_event) return event >= aside->first_event ? aside : NULL;
  }
  return NULL;
}

StepTracker step_tracker(const Process *process) {
  return (StepTracker){.process = process, .open = g_array_copy(process->open_regions)};
}

bool step_tracker_move(StepTracker *tracker, const Event *event) {
  tracker->same_until = 0;
  const GArray *loops = tracker->process->loops;
  if (tracker->loop && event->index >= tracker->loop->end_event) {
    tracker->loop = NULL;
    tracker->loop_index++;
  }
  if (!tracker->loop) {
    if (tracker->loop_index == loops->len) return false;
    const Loop *next = &g_array_index(loops, Loop, tracker->loop_index);
    if (event->index < next->first_event) return false;
    tracker->loop = next;
    tracker->step = 0;
  }
  const GArray *steps = tracker->loop->steps;
  if (tracker->step + 1 < steps->len &&
      event->index >= g_array_index(steps, uint32_t, tracker->step + 1)) {
    tracker->step++;
  }
  if (tracker->loop->region) regions_follow(tracker->open, event);
  if (tracker->loop->region && !tracker->open->len) return false;
  tracker->same_until =
      tracker->step + 1 < steps->len
          ? MIN(g_array_index(steps, uint32_t, tracker->step + 1), tracker->loop->end_event)
          : tracker->loop->end_event;
  return true;
}

void step_tracker_clear(StepTracker *tracker) {
  g_array_unref(tracker->open);
}
