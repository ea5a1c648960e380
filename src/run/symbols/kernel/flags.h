// Whether a kernel's code makes order of its own, through flags in memory.
#pragma once

#include "run/symbols/kernel/sass.h"

typedef enum {
  FLAG_AWAITED = 1 << 0,          // it reads one address again and again, past the caches
  FLAG_FOR_HOST = 1 << 1,         // it has a fence that reaches the host
  FLAG_ONLY_AWAITED = 1 << 2,     // it stores nothing, so it waits for the work behind it
  FLAG_MAY_BE_AWAITED = 1 << 3,   // any loop of it can see what another kernel stores
  FLAG_READ = 1 << 4,             // it can see that somewhere
  FLAG_CALLS_OUT = 1 << 5,        // it calls code that is not its own
  FLAG_STORED_FOR_HOST = 1 << 6,  // it has a volatile store, or an atomic of the whole system
} FlagUse;

// FlagUses.
unsigned sass_flag_uses(const SassCode *code);
// The same, were only the instructions to run that `reached` marks.
unsigned sass_flag_uses_among(const SassCode *code, const bool *reached);
