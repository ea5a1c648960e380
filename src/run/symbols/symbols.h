// Native addresses to functions, files and lines. What is read stays until the command exits.
#pragma once

#include "run/symbols/stacks.h"

// The frames at a return address, innermost first: one for each inlined call, and at least one.
// Without a line, a frame has the module's path. `owner` is not set.
const GArray *symbols_at(const Module *module, uint32_t address);
