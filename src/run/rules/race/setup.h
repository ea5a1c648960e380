// A library that starts up may make a stream, allocate memory and clear it there, and never wait.
// cuDNN does. It counts on the implicit synchronization of the allocations and module loads that
// follow, and its user has neither the stream nor a place for a wait. Such memory counts as cleared
// from the next of those calls on.
#pragma once

#include "run/rules/race/history.h"

typedef struct Setup Setup;

Setup *setup_new(const Process *process, const Allocations *allocations, History *history);
void setup_free(Setup *setup);
// Takes each call that ran.
void setup_add_event(Setup *setup, const Event *event);
