#include "run/follow/unfinished.h"

static uint32_t fewest_calls_before_last(const GArray *steps) {
  const uint32_t *starts = (const uint32_t *)(void *)steps->data;
  uint32_t fewest = UINT32_MAX;
  for (guint step = steps->len - 1; step && step + MIN_STEPS >= steps->len; step--)
    fewest = MIN(fewest, starts[step] - starts[step - 1]);
  return fewest;
}

static bool have_one_site(const Process *process, uint32_t first, uint32_t second) {
  uint32_t site = 0;
  for (Cursor cursor = cursor_start(process); cursor_next(&cursor);) {
    if (cursor.event.index == first) site = cursor.event.site;
    if (cursor.event.index == second) return cursor.event.site == site;
  }
  return false;
}

// Its calls make a short step, or a few of them are joined to the step before.
void unfinished_step_drop(Process *process) {
  const Loop *loop = process->main_loop < 0 ? NULL : process_loop(process, process->main_loop);
  if (!loop || loop->end_event != process->event_count || loop->steps->len < 2) return;
  uint32_t last = g_array_index(loop->steps, uint32_t, loop->steps->len - 1);
  uint32_t calls = loop->end_event - last, whole = fewest_calls_before_last(loop->steps);
  if (calls < whole)
    steps_end_at(process, last);
  else if (calls > whole && calls - whole < whole && have_one_site(process, last, last + whole))
    steps_end_at(process, last + whole);
}
