#include "run/rules/race/clock.h"

#include <string.h>

static void widen(Clock *clock, uint32_t lanes) {
  if (lanes <= clock->lanes) return;
  clock->ticks = g_realloc_n(clock->ticks, lanes, sizeof *clock->ticks);
  memset(clock->ticks + clock->lanes, 0, (lanes - clock->lanes) * sizeof *clock->ticks);
  clock->lanes = lanes;
}

void clock_set(Clock *clock, Epoch epoch) {
  widen(clock, epoch.lane + 1);
  for (View view = 0; view < VIEW_COUNT; view++) clock->ticks[epoch.lane][view] = epoch.tick;
}

bool clock_join(Clock *clock, const Clock *other, View last) {
  widen(clock, other->lanes);
  bool learned = false;
  for (uint32_t lane = 0; lane < other->lanes; lane++) {
    for (View view = 0; view <= last; view++) {
      learned |= other->ticks[lane][view] > clock->ticks[lane][view];
      clock->ticks[lane][view] = MAX(clock->ticks[lane][view], other->ticks[lane][view]);
    }
  }
  return learned;
}

void clock_assign(Clock *clock, const Clock *other) {
  clock->lanes = 0;
  clock_join(clock, other, VIEW_UNSTALLED);
}

void clock_clear(Clock *clock) {
  g_free(clock->ticks);
  *clock = (Clock){0};
}
