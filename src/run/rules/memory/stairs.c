#include "run/rules/memory/stairs.h"

enum { FEWEST_STAIRS = 4, BLOCKS_IN_RAMP = 8 };

static const double height_ratio = 1.5, close_height_ratio = 1.15, period_ratio = 1.1;

static Range widened(Range range, double value) {
  return (Range){range.most ? MIN(range.least, value) : value, MAX(range.most, value)};
}

static Flight extended(Flight flight, const Stair *stair) {
  if (flight.count++) {
    const Moment *before = &flight.last.start;
    flight.periods = widened(flight.periods, (double)(stair->start.step - before->step));
    flight.pauses = widened(flight.pauses, (double)stair->start.time_ns - (double)before->time_ns);
  } else {
    flight.first = *stair;
    flight.fewest = stair->blocks;
    flight.store_least = stair->store_held;
  }
  flight.store_least = MIN(flight.store_least, stair->store_held);
  flight.last = *stair;
  flight.heights = widened(flight.heights, (double)(stair->to - stair->from));
  flight.fewest.all = MIN(flight.fewest.all, stair->blocks.all);
  flight.fewest.outside = MIN(flight.fewest.outside, stair->blocks.outside);
  return flight;
}

// Another thread keeps time by the clock.
static bool is_even(const Flight *flight) {
  return flight->heights.most <= height_ratio * flight->heights.least &&
         (flight->periods.most <= period_ratio * flight->periods.least + 1 ||
          flight->pauses.most <= period_ratio * flight->pauses.least);
}

static Flight with_open_stair(const Stairs *stairs) {
  Flight flight = extended(stairs->flight, &stairs->open);
  if (!is_even(&flight))
    flight = extended(extended((Flight){0}, &stairs->flight.last), &stairs->open);
  return is_even(&flight) ? flight : extended((Flight){0}, &stairs->open);
}

void stairs_note(Stairs *stairs, int64_t held, const Store *store, Moment now) {
  Stair *open = &stairs->open;
  if (now.step && held > stairs->highest) {
    if (!open->to || now.step - open->start.step >= STEPS_IN_STAIR) {
      if (open->to) stairs->flight = with_open_stair(stairs);
      *open = (Stair){now, stairs->held, .store_held = store->held, .store_peak = store->peak};
    }
    open->to = held;
    open->blocks.all += store->blocks.all - stairs->blocks.all;
    open->blocks.outside += store->blocks.outside - stairs->blocks.outside;
  } else if (2 * held <= open->from + open->to) {
    *stairs = (Stairs){.highest = stairs->highest};
  }
  stairs->held = held;
  stairs->highest = MAX(stairs->highest, held);
  stairs->blocks = store->blocks;
}

// Epochs count from the loop's start, which lies a few steps of warm-up before the first reading.
static bool comes_with_epochs(const Flight *flight) {
  enum { WARM_STEPS = 3 };
  uint64_t period = (uint64_t)flight->periods.most;
  uint64_t early = (period - flight->first.start.step % period) % period;
  return early <= WARM_STEPS + period / 10;
}

// Few stairs will do if they are much alike, and each is itself a long rise, as through the batches
// of an evaluation, or the last comes just as the loop ends.
static bool has_enough(const Flight *flight, bool closes) {
  if (flight->count >= FEWEST_STAIRS) return true;
  if (flight->count < 2 || flight->heights.most > close_height_ratio * flight->heights.least ||
      !comes_with_epochs(flight))
    return false;
  return flight->fewest.outside >= BLOCKS_IN_RAMP ||
         (flight->count > 2 && (closes || flight->fewest.all >= BLOCKS_IN_RAMP));
}

static bool is_overdue(const Flight *flight, Moment newest, Moment latest) {
  return (double)(latest.step - newest.step) > period_ratio * flight->periods.most &&
         (double)latest.time_ns - (double)newest.time_ns > flight->pauses.least;
}

// A line may only be taking the place of another, as when a queue's first items are replaced.
static bool lifts_the_store(const Flight *flight, const Store *store) {
  const Stair *first = &flight->first;
  return 2 * MAX(store->held - flight->store_least, store->peak - first->store_peak) >=
         flight->last.to - first->to;
}

static Pace pace_of(const Stairs *stairs, const Store *store, Moment latest, bool closes) {
  if (!stairs->open.to) return (Pace){0};
  Flight flight = with_open_stair(stairs);
  // The end of the run may have cut the newest stair short.
  if (flight.count < stairs->flight.count &&
      latest.step - stairs->flight.last.start.step < 2ULL * STEPS_IN_STAIR)
    flight = stairs->flight;
  if (!has_enough(&flight, closes) || is_overdue(&flight, stairs->open.start, latest) ||
      !lifts_the_store(&flight, store))
    return (Pace){0};
  double count = (double)flight.count;
  Pace pace = {(double)(flight.last.from - flight.first.from) / (count - 1),
               (double)(flight.last.start.step - flight.first.start.step) / (count - 1)};
  return 2 * count * pace.steps >= (double)latest.step ? pace : (Pace){0};
}

Pace stairs_pace(const Stairs *stairs, const Store *store, Moment latest) {
  return pace_of(stairs, store, latest, false);
}

Pace stairs_closing_pace(Stairs stairs, const Store *now, Moment latest) {
  latest.step++;
  stairs_note(&stairs, now->held, now, latest);
  return stairs.open.start.step == latest.step ? pace_of(&stairs, now, latest, true) : (Pace){0};
}
