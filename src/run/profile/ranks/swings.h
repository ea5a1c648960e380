// How each line's time goes with the time that the rank then spends in collectives. A line that
// makes a rank late now and then takes long just when the rank's collectives are short.
#pragma once

#include "run/profile/ranks/totals.h"
#include "run/timeline/steps.h"
#include "run/timeline/timeline.h"

typedef struct {
  GArray *host;    // of Swing, by Stall id
  GArray *device;  // of Swing, by site
  Swing asides[PHASE_COUNT];
} Swings;

Swings swings_new(void);
void swings_clear(Swings *swings);
// Also adds to the rounds of `totals`.
void swings_add(Swings *swings, PeerTotals *totals, const Timeline *timeline);
Swing *swing_at(GArray *swings, uint32_t id);
