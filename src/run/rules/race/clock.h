// A vector clock: for each lane of work, how many of its operations are known to be done.
// It keeps four answers at once, which differ in the host waits that they count on.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
  VIEW_SIGNALLED,  // also what a host function or a stream's write may have told the host
  VIEW_PRACTICE,   // also calls that happen to block, though the driver doesn't promise it
  VIEW_PROMISED,   // what the driver promises
  VIEW_UNSTALLED,  // the same, without the waits that the report tells the user to remove
  VIEW_COUNT,
} View;

// One operation: the `tick`th of its lane, from 1.
typedef struct {
  uint32_t lane, tick;
} Epoch;

// Zero-initialised knows nothing.
typedef struct {
  uint32_t (*ticks)[VIEW_COUNT];
  uint32_t lanes;
} Clock;

static inline uint32_t clock_tick(const Clock *clock, uint32_t lane, View view) {
  return lane < clock->lanes ? clock->ticks[lane][view] : 0;
}

static inline bool clock_covers(const Clock *clock, Epoch epoch, View view) {
  return clock_tick(clock, epoch.lane, view) >= epoch.tick;
}

void clock_set(Clock *clock, Epoch epoch);
// Learns what `other` knows, in the views up to `last`. Returns whether that was anything new.
bool clock_join(Clock *clock, const Clock *other, View last);
void clock_assign(Clock *clock, const Clock *other);
void clock_clear(Clock *clock);
