// Unwinds a thread that sleeps, from the two registers that the kernel shows of it.
#pragma once

#include "probe/stacks.h"

// Its frames from the innermost, up to but not including the function `last`. They end early at one
// whose size depends on another register. Only for the sampler's thread.
void frames_of_sleeper(uintptr_t address, uintptr_t stack_pointer, const void *last,
                       NativeStack *out);
// Where the function starts that a return address is in, or 0.
uintptr_t function_of(uintptr_t return_address);
void frame_rules_forked(void);
