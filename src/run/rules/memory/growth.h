// The rule `memory-growth`: memory that keeps rising through the main loop.
#pragma once

#include "run/rules/memory/holdings.h"

typedef struct Growth Growth;

Growth *growth_new(const Holdings *holdings);
void growth_free(Growth *growth);
// At the start of each step after warm-up. `last` says that a report may follow it.
void growth_start_step(Growth *growth, uint64_t time_ns, bool last);
void growth_report(const Growth *growth, Report *report);
// Of the findings at one line, in several processes or on several cards, the highest is shown.
double growth_urgency(const Finding *finding);
