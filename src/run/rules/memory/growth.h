// The rule `memory-growth`: memory that keeps rising through the main loop.
#pragma once

#include "run/rules/memory/holdings.h"

typedef struct Growth Growth;

Growth *growth_new(const Holdings *holdings);
// Takes each event before the holdings do.
void growth_before_event(Growth *growth, const Event *event);
// Adds the findings, and frees `growth`. `reported` keeps processes and cards from repeating a
// line; it owns its keys, which are strings.
void growth_finish(Growth *growth, Report *report, GHashTable *reported);
