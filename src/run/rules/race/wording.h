// A hazard in words.
#pragma once

#include "run/rules/race/hazards.h"

typedef struct {
  const Process *process;
  Kernels *kernels;
} Namer;

Finding *race_finding(const Namer *namer, const Hazard *hazard);
// Rewrites the hint of a stall that is all that prevents this hazard.
void advise_narrower_wait(Finding *stall, const Namer *namer, const Hazard *hazard);
