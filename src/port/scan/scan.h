// Stage 2: finds code that assumes 32 lanes.
//
// Tokens give the functions and macros, who calls whom, and which of them work across lanes. Only
// those are parsed, each as a body of its own, so that a macro elsewhere cannot spoil its tree.
// Each rule then looks at one body, knowing the traits of the code that runs together with it.
#pragma once

#include "port/sources/sources.h"

// Adds the wave-* findings to each file, in order of position.
void scan_sources(Sources *sources);
