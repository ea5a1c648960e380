// What each fix is worth.
#pragma once

#include "run/rules/analysis.h"
#include "run/timeline/segment.h"

// The main loop's window, played as it ran and with every fix.
typedef struct {
  const Process *process;
  Timeline *timeline;
  Times *now, *fixed;
  double now_us, fixed_us;
} Replay;

// Sets the savings of findings and summary, ranks the findings, and writes the headline.
// `measured` has an element for each process. Returns NULL if the run has no steady state.
Replay *savings_estimate(Analysis *analysis, const Measurements *measured);
void replay_free(Replay *replay);
