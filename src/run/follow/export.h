// Puts what the rules made of a stretch into a Result, with names in place of the log's ids.
#pragma once

#include "run/profile/result.h"
#include "run/profile/savings.h"
#include "run/rules/memory/memory.h"

// Who it is, and the state of its log.
void export_process(Result *result, const Process *process);
// Its loops, and its calls by name.
void export_calls(Result *result, const Process *process);
// Appends an entry for each finding. Returns the id of the entry that speaks for each Stall, or 0,
// as an array of guint.
GArray *export_findings(Result *result, const Analysis *analysis, EntryKind kind);
// Takes the profile from `folded`.
void export_ledger(Result *result, Folded *folded, Kernels *kernels, const GArray *ids);
void export_savings(Result *result, const Analysis *analysis, const Savings *savings,
                    const GArray *ids);
void export_memory(Result *result, const Memory *memory);
