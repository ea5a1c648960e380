// A leak may have few rises to show, as once an epoch, or be dwarfed by other lines' jumps. What
// tells it from a cache is that its rises are evenly spaced, about equally high, and still coming.
#pragma once

#include "run/rules/memory/holdings.h"

// Under a caching allocator, the steps that follow make up for the blocks that the leak took.
enum { STEPS_IN_STAIR = 4 };

// The start of a step.
typedef struct {
  uint64_t step, time_ns;
} Moment;

typedef struct {
  Moment start;
  int64_t from, to;
  int64_t store_held, store_peak;  // at its start
  BlockCounts blocks;              // that the store gained with it
} Stair;

typedef struct {
  double least, most;
} Range;

// Even stairs in a row.
typedef struct {
  uint64_t count;
  Stair first, last;
  Range heights, periods, pauses;  // in bytes, steps and nanoseconds
  BlockCounts fewest;
  int64_t store_least;
} Flight;

// Of a store, or of a line's part of it. Starts as zeros.
typedef struct {
  Flight flight;
  Stair open;  // the newest, which is not in the flight yet; `to` is 0 if there is none
  int64_t held, highest;
  BlockCounts blocks;
} Stairs;

// Of a mean stair. Both are 0 if the stairs are no leak's.
typedef struct {
  double bytes, steps;
} Pace;

// Moments at which the store has not changed may be left out.
void stairs_note(Stairs *stairs, int64_t held, const Store *store, Moment now);
// `store` is as it was at `latest`.
Pace stairs_pace(const Stairs *stairs, const Store *store, Moment latest);
// The same for a whole store, if it has gained one more stair since the step at `latest` began.
Pace stairs_closing_pace(Stairs stairs, const Store *now, Moment latest);
