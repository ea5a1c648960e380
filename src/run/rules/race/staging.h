// Races between the host's own code and copies, as far as hashes and addresses show them.
#pragma once

#include "run/rules/race/allocations.h"
#include "run/rules/race/hazards.h"

typedef struct Staging Staging;

Staging *staging_new(const Process *process, const Order *order, Hazards *hazards,
                     FlagWaits *flag_waits);
void staging_free(Staging *staging);
// Calls that were not judged came before.
void staging_start_late(Staging *staging);
// Reports the downloads that nothing ever waited for.
void staging_finish(Staging *staging);

// A LOG_REWRITTEN record. It must come before the call that it is attached to is ordered.
void staging_rewritten(Staging *staging, uint64_t ticket);
// Between order_enter() and order_leave(). `source` holds what it reads, or is NULL.
void staging_copy(Staging *staging, const Event *copy, const Allocation *source,
                  const Position *position, uint32_t stall);
// Queued work may write this host memory.
void staging_device_writes(Staging *staging, uint64_t address, uint64_t bytes, Epoch epoch);
// A host function is queued. It may write any host memory, and tell the host of earlier work.
void staging_host_function(Staging *staging, const Event *event, const Position *position);
// Queued work uses memory that the host can read, so a wait for it may be for the result.
void staging_result(Staging *staging, const Access *access);
// After order_leave() of a call that may have waited, as `view` has it.
void staging_waited(Staging *staging, uint32_t stall, View view);
// A part of CUDA or of a framework that touches its own work's memory is not the user's to mend.
bool is_own_touch(const Process *process, const Access *work, uint32_t module);
// Code in this module has used this byte.
void staging_touched(Staging *staging, uint64_t address, uint32_t module);
