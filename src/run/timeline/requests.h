// What the censuses of a process say: whether it is a server, when it has no request, and where the
// requests are that keep its GPU waiting.
#pragma once

#include "run/timeline/samples.h"

// States of the samples that are made here; no log has them.
enum { THREAD_AWAITS_REQUEST = THREAD_STATE_COUNT, THREAD_SUSPENDED };

typedef struct {
  bool serves;
  // Of LogSample, in order of time. A server's stand for all its threads. Otherwise they are the
  // process's own, with a sleeping event loop's at the coroutine that it waits for.
  GArray *samples;
} Requests;

// After steps_find(). `samples` is only asked about stacks. Without a census, there are no samples.
Requests requests_find(const Process *process, Samples *samples);
