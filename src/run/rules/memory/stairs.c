#include "run/rules/memory/stairs.h"

#include <string.h>

enum {
  // Under a caching allocator, the steps that follow make up for the blocks that the leak took.
  STEPS_IN_STAIR = 4,
  FEWEST_STAIRS = 4,
  // Fewer will do if each is itself a long rise, as through the batches of an evaluation.
  FEWEST_RAMPS = 2,
  BLOCKS_IN_RAMP = 8,
};

static const double height_ratio = 1.5, period_ratio = 1.1;

void stairs_note(Stairs *stairs, const Store *store, uint64_t step, bool is_new_high) {
  Stair *top = stairs->latest;
  if (is_new_high && (!stairs->count || step - top->step >= STEPS_IN_STAIR)) {
    memmove(top + 1, top, (STAIRS_KEPT - 1) * sizeof *top);
    *top = (Stair){step, .from = stairs->held};
    stairs->count = MIN(stairs->count + 1, STAIRS_KEPT);
  }
  if (is_new_high) {
    top->to = store->held;
    top->blocks += store->blocks_outside - stairs->blocks;
  } else if (2 * store->held <= top->from + top->to) {
    stairs->count = 0;
  }
  stairs->held = store->held;
  stairs->blocks = store->blocks_outside;
}

typedef struct {
  double least, most;
} Range;

static Range widened(Range range, double value) {
  return (Range){range.most ? MIN(range.least, value) : value, MAX(range.most, value)};
}

// The longest even flight that ends with the newest stair. It must span half of the steps.
Flight stairs_flight(const Stairs *stairs, uint64_t steps) {
  const Stair *top = stairs->latest;
  Range heights = {0}, periods = {0};
  Flight flight = {0};
  bool ramps = true;
  for (guint i = 0; i < stairs->count; i++) {
    heights = widened(heights, (double)(top[i].to - top[i].from));
    if (i) periods = widened(periods, (double)(top[i - 1].step - top[i].step));
    if (heights.most > height_ratio * heights.least ||
        periods.most > period_ratio * periods.least + 1)
      break;
    ramps &= top[i].blocks >= BLOCKS_IN_RAMP;
    if (i + 1 < (ramps ? FEWEST_RAMPS : FEWEST_STAIRS)) continue;
    double period = (double)(top->step - top[i].step) / i;
    if ((double)(steps - top->step) <= period_ratio * period + 1 &&
        2 * (i + 1) * period >= (double)steps)
      flight = (Flight){(double)(top->to - top[i].from) / (i + 1), period, i + 1};
  }
  return flight;
}
