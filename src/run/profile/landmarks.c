#include "run/profile/landmarks.h"

enum { STEPS_AROUND = 1 };

static guint first_task_from(const Timeline *timeline, uint64_t step) {
  guint low = 0, high = timeline->tasks->len;
  while (low < high) {
    guint middle = low + (high - low) / 2;
    if (timeline_task(timeline, middle)->step < step)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static void keep(Detail **detail, const Timeline *timeline, uint64_t step, const Process *process,
                 Kernels *kernels) {
  guint first = first_task_from(timeline, step - MIN(step, STEPS_AROUND));
  guint end = first_task_from(timeline, step + STEPS_AROUND + 1);
  uint64_t before = process_loop(process, process->main_loop)->steps_before;
  g_clear_pointer(detail, detail_unref);
  *detail = detail_new(timeline, first, end, process, kernels);
  (*detail)->first_step = before + timeline_task(timeline, first)->step;
  (*detail)->step = before + step;
}

void landmarks_note(Detail **details, const Timeline *timeline, const Profile *profile,
                    const Process *process, Kernels *kernels) {
  guint count = timeline->tasks->len;
  if (!count || timeline_task(timeline, count - 1)->phase == PHASE_WARM_UP) return;
  const Loop *loop = process_loop(process, process->main_loop);
  uint64_t first = timeline_task(timeline, 0)->step,
           last = timeline_task(timeline, count - 1)->step;
  if (!details[DETAIL_FIRST] && !loop->steps_before)
    keep(&details[DETAIL_FIRST], timeline, first, process, kernels);
  if (last + 1 == loop->steps->len) keep(&details[DETAIL_LATEST], timeline, last, process, kernels);
  bool open_is_slowest = profile->open.steady && profile->open.us > profile->slowest->us;
  const StepCost *slowest = open_is_slowest ? &profile->open : profile->slowest;
  if (slowest->us <= 0 || slowest->step < first || slowest->step > last) return;
  keep(&details[DETAIL_SLOWEST], timeline, slowest->step, process, kernels);
  details[DETAIL_SLOWEST]->step_us = slowest->us;
}
