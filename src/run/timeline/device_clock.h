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
