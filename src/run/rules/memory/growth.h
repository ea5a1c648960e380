// The rule `memory-growth`: memory that keeps rising through the main loop, or after it.
#pragma once

#include "run/rules/memory/holdings.h"

typedef struct Growth Growth;

// For the work since the main loop's latest step, each launch stands for a step.
typedef enum { GROWTH_BY_STEP, GROWTH_BY_LAUNCH } GrowthClock;

Growth *growth_new(const Holdings *holdings, GrowthClock clock);
void growth_free(Growth *growth);
// At the start of each step after warm-up. `last` says that a report may follow it.
void growth_start_step(Growth *growth, uint64_t time_ns, bool last);
// Either may be NULL. A line that leaks in both has the figures of the steps.
void growth_report(const Growth *steps, const Growth *afterwards, Report *report);
// Of the findings at one line, in several processes or on several cards, the highest is shown.
double growth_urgency(const Finding *finding);
