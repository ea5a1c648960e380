// The calls that a library makes while it compiles or tunes kernels. They are no part of a step,
// and their waits and allocations are no stalls of their own.
#pragma once

#include "log/recording.h"

// Sets the process's `compiling`.
void compiling_find(Process *process);

static inline bool event_is_compiling(const Process *process, const Event *event) {
  return process->compiling && process->compiling[event->index];
}
