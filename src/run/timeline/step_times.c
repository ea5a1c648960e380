#include "run/timeline/step_times.h"

static int by_length(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// The first step has no start that we can see. After it, warm-up lasts to the last of the early
// steps that is much slower than nearly all later ones.
static guint count_warm_steps(const GArray *lengths) {
  enum { EARLY_STEPS = 5, EARLY_SHARE = 20 };
  const double *all = (const double *)(void *)lengths->data;
  guint count = lengths->len, early = MIN(MAX(EARLY_STEPS, count / EARLY_SHARE), count / 2);
  if (count < MIN_STEPS) return 0;
  guint rest = count - early, warm = 1;
  g_autofree double *later = g_memdup2(all + early, rest * sizeof *all);
  qsort(later, rest, sizeof *later, by_length);
  double slow = 1.5 * later[rest * 9 / 10];
  // Far into the run, a step that is no slower than some later one is not the start's doing.
  for (guint step = 1; step < early; step++) {
    if (all[step] > (step < EARLY_STEPS ? slow : MAX(slow, 2 * later[rest - 1]))) warm = step + 1;
  }
  while (warm < count / 3 && warm > 1 && all[warm] > slow) warm++;
  return warm;
}

// A step lasts from the end of the one before.
void loop_time(Loop *loop, Cursor *cursor) {
  g_autoptr(GArray) lengths = g_array_new(FALSE, FALSE, sizeof(double));
  uint64_t since = 0, until = 0;
  while (cursor->event.index + 1 != loop->end_event && cursor_next(cursor)) {
    const Event *event = &cursor->event;
    if (event->index == loop->first_event) loop->start_ns = since = until = event->start_ns;
    if (event->index < loop->first_event) continue;
    until = MAX(until, event->end_ns);
    guint next = lengths->len + 1;
    if (event->index + 1 !=
        (next < loop->steps->len ? g_array_index(loop->steps, uint32_t, next) : loop->end_event))
      continue;
    g_array_append_vals(lengths, &(double){(double)(until - since)}, 1);
    since = until;
  }
  loop->end_ns = until;
  loop->warm_steps = loop->followed ? 0 : count_warm_steps(lengths);
}
