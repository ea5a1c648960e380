// JAX waits outside the driver. Its helpers' calls show that it is waiting, and until when; the
// samples show since when.
#pragma once

#include "run/symbols/known_code.h"
#include "run/timeline/samples.h"

enum { CODE_AWAITS_DEVICE = CODE_AWAITS_DOWNLOAD | CODE_AWAITS_ARRAY };

// Whether a helper calls from this site while Python sleeps in such a wait.
bool site_shows_awaiting(const Process *process, uint32_t site);
// When the thread began the wait that the event shows, but not before `from_ns`.
uint64_t awaiting_since(Samples *samples, const Process *process, uint32_t thread, uint64_t from_ns,
                        const Event *event);
