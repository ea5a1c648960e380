// --events: one line of JSON each time a stage changes state.
#pragma once

#include "port/port.h"

// `state` is waiting, running, retrying, done or failed. `detail` may be NULL.
void event_emit(const PortOptions *options, const char *stage, const char *state,
                const char *detail);
