// What each fix is worth.
#pragma once

#include "run/profile/fold.h"

typedef struct {
  double alone_us;
  double last_us;  // once the other stalls are fixed
} Worth;

// Over a stretch, or a whole job.
typedef struct {
  Worth *stalls;             // by id
  double all_us, stalls_us;  // with every fix, and with those of the stalls alone
  double in_steps_us;        // the part of that in the main loop's steps
} Savings;

// Only what still has a finding is fixed.
Savings savings_estimate(const Analysis *analysis, const Folded *folded);

// Some steps as they ran, and with every fix.
typedef struct {
  const Detail *detail;
  Timeline *timeline;
  Times *now, *fixed;
  double now_us, fixed_us;
} Replay;

// NULL without a detail. With the fixes, no collective takes longer than the cap, unless that is 0.
Replay *replay_new(const Analysis *analysis, const Detail *detail, double collective_cap_us);
void replay_free(Replay *replay);
