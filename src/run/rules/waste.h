// The `redundant-copy` and `round-trip` rules.
#pragma once

#include "run/rules/analysis.h"
#include "run/symbols/kernel/kernels.h"

typedef struct Waste Waste;

Waste *waste_new(const Process *process, Kernels *kernels);
void waste_free(Waste *waste);
void waste_add_event(Waste *waste, const Event *event, bool hot);
// Calls went by unseen, so no earlier copy is compared with a later one.
void waste_skip(Waste *waste);
// Judges all the calls so far. Adds the findings, each with a Stall and the counts since the last
// report, and withdraws those that no longer hold. Returns, for each site, the id of the Stall
// whose fix removes that site's copies, or 0.
uint32_t *waste_report(Waste *waste, Analysis *analysis);
