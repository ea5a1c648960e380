// One pass over a process's loops, a segment at a time.
#pragma once

#include "run/profile/profile.h"
#include "run/rules/blame.h"
#include "run/timeline/segment.h"

// A segment that is kept for replaying.
typedef struct {
  Timeline *timeline;
  bool in_main_loop;
} Kept;

typedef struct {
  const Process *process;
  GArray *kept;        // of Kept: all, or evenly spaced ones if the loops are long
  double other_scale;  // from those outside the main loop to all such
  Profile *profile;    // NULL without a main loop
  Blames *blames;      // likewise, and in any but the main process
} Folded;

// With `is_main`, the causes of idle time get Stalls, but no findings yet.
Folded fold_process(Analysis *analysis, const Measurements *measured, bool is_main);
void folded_clear(Folded *folded);
