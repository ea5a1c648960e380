// Cuts a timeline out of a loop's calls.
#pragma once

#include "run/timeline/durations.h"
#include "run/timeline/timeline.h"

typedef struct {
  const Process *process;
  Durations *durations;
  uint32_t *waste_at_site;  // see waste_finish()
} Measurements;

// Whole steps from the middle of the loop, of about `max_events` calls in all; a longer step is cut
// short. `share` gets the part of the loop's calls that they are.
Timeline *window_cut(const Measurements *measured, const Loop *loop, uint32_t max_events,
                     double *share);
