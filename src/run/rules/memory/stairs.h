// A leak that comes once an epoch has few rises to show. What tells it from a cache's jumps is that
// they are evenly spaced, about equally high, and still coming.
#pragma once

#include "run/rules/memory/holdings.h"

enum { STAIRS_KEPT = 16 };

typedef struct {
  uint64_t step;
  int64_t from, to;
  uint64_t blocks;  // that were allocated outside the steps
} Stair;

// Starts as zeros.
typedef struct {
  Stair latest[STAIRS_KEPT];  // the newest first
  guint count;
  int64_t held;
  uint64_t blocks;
} Stairs;

typedef struct {
  double height, period;  // of a mean stair, in bytes and steps
  guint count;            // 0 if the stairs are no leak's
} Flight;

// At the start of each step, always with the same store.
void stairs_note(Stairs *stairs, const Store *store, uint64_t step, bool is_new_high);
Flight stairs_flight(const Stairs *stairs, uint64_t steps);
