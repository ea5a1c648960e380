// One pass over a stretch's loops, a timeline at a time.
#pragma once

#include "run/profile/detail.h"
#include "run/profile/profile.h"
#include "run/profile/ranks/totals.h"
#include "run/rules/blame.h"
#include "run/timeline/segment.h"

// A segment that is kept for replaying.
typedef struct {
  Timeline *timeline;
  bool in_main_loop;
} Kept;

// What the devices still had to do when a stretch ended.
typedef struct {
  GArray *lanes;  // of Lane; NULL if it is not known
  Backlog backlog;
  GArray *states;  // of IdleState
} Handover;

void handover_clear(Handover *handover);

typedef struct {
  const Process *process;
  GArray *kept;        // of Kept: all, or evenly spaced ones if the loops are long
  double other_scale;  // from those outside the main loop to all such
  Profile *profile;    // NULL without a main loop
  Blames *blames;      // likewise
  Detail *details[DETAIL_KINDS];
  PeerTotals *peers;  // NULL without collectives
  Handover handover;
} Folded;

// Adds the findings of the causes of idle time.
Folded fold_process(Analysis *analysis, const Measurements *measured, Kernels *kernels,
                    const Handover *handover);
void folded_clear(Folded *folded);
