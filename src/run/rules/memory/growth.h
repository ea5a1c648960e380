// The rule `memory-growth`: memory that keeps rising through the main loop, or after it.
#pragma once

#include "run/rules/memory/leak.h"

typedef struct Growth Growth;

// For the work since the main loop's latest step, each launch stands for a step.
typedef enum { GROWTH_BY_STEP, GROWTH_BY_LAUNCH } GrowthClock;

Growth *growth_new(const Holdings *holdings, GrowthClock clock);
void growth_free(Growth *growth);
// At the start of each step after warm-up. `last` says that a report may follow it.
void growth_start_step(Growth *growth, uint64_t time_ns, bool last);
void growth_judge(const Growth *growth, Leaks *leaks);
