// The `stream-race` rule. One follows a process from its first call to its last, and keeps no
// pointer into the log.
#pragma once

#include "run/rules/analysis.h"
#include "run/symbols/kernel/kernels.h"

typedef struct Races Races;

// The process's tables may grow.
Races *races_new(const Process *process, Kernels *kernels);
void races_free(Races *races);
// Takes each of the hooks' records, before the call that it came with.
void races_add_record(Races *races, const LogHead *record);
void races_add_event(Races *races, const Event *event);
// In place of that, for a call that goes unjudged; launches that ran may be left out. No race is
// found across such a call, and none is invented.
void races_skim_event(Races *races, const Event *event);
// The same for calls that were never recorded.
void races_gap(Races *races);
// Adds what was found since the last report, and forgets the stalls' ids.
void races_report(Races *races, Analysis *analysis, bool is_last);
