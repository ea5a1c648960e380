// The `stream-race` rule.
#pragma once

#include "run/rules/analysis.h"
#include "run/symbols/kernel/kernels.h"

typedef struct Races Races;

Races *races_new(const Process *process, Kernels *kernels);
// Takes each of the hooks' records, before the call that it came with.
void races_add_record(Races *races, const LogHead *record);
void races_add_event(Races *races, const Event *event);
// Adds the findings, and frees `races`.
void races_finish(Races *races, Analysis *analysis);
