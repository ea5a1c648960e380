// When timed work really ended, on the host's clock.
#pragma once

#include "log/recording.h"

typedef struct {
  uint64_t call_ns, end_ns;
  uint64_t length_ns;  // between its two events
  bool queued;         // it had to wait for earlier work
} Finish;

// Of Finish, by `call_ns`.
GArray *device_clock_finishes(const Process *process);
// Sets `clock_marks` for the next stretch, in which the device may never be idle.
void device_clock_pass(Process *process);
