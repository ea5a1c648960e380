// What each fix is worth.
#pragma once

#include "run/profile/fold.h"

typedef struct {
  double alone_us;
  double last_us;  // once the other stalls are fixed
} Worth;

// Over the whole run.
typedef struct {
  Worth *stalls;             // by id
  double all_us, stalls_us;  // with every fix, and with those of the stalls alone
  double in_steps_us;        // the part of that in the main loop's steps
} Savings;

// `folded` has an element for each process. Only what still has a finding is fixed.
Savings savings_estimate(const Analysis *analysis, const Folded *folded);

// A segment from the middle of the main loop, as it ran and with every fix.
typedef struct {
  const Process *process;
  const Timeline *timeline;
  Times *now, *fixed;
  double now_us, fixed_us;
} Replay;

// NULL if the process has no steady state.
Replay *replay_new(const Analysis *analysis, const Folded *folded);
void replay_free(Replay *replay);
