// The `redundant-copy` and `round-trip` rules.
#pragma once

#include "run/rules/analysis.h"
#include "run/symbols/kernel/kernels.h"

typedef struct Waste Waste;

Waste *waste_new(const Process *process, Kernels *kernels);
void waste_add_event(Waste *waste, const Event *event, bool hot);
// Adds the findings, each with a Stall, and frees `waste`. Returns, for each site, the id of the
// Stall whose fix removes that site's copies, or 0.
uint32_t *waste_finish(Waste *waste, Analysis *analysis);
