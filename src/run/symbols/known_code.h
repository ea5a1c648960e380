// Whose code a frame is, by the rows of known_code.def.
#pragma once

#include "run/symbols/stacks.h"

typedef enum {
  CODE_RUNTIME = 1 << 0,
  CODE_LIBRARY = 1 << 1,
  CODE_PACKAGE = 1 << 2,           // a library, though it lies below the standard library's folder
  CODE_STANDARD_LIBRARY = 1 << 3,  // runtime, unless it is a package
  CODE_LAUNCH_STUB = 1 << 4,       // its caller is the kernel's host side, not the launch
  CODE_START_UP = 1 << 5,
  CODE_AWAITS_DOWNLOAD = 1 << 6,
  CODE_AWAITS_ARRAY = 1 << 7,
  CODE_PLUMBING = 1 << 8,
  CODE_ASKS_ONCE = 1 << 9,
  CODE_HARMLESS_ACCESS = 1 << 10,
} CodeTrait;

// CodeTraits. Each takes any text, and remembers its answer.
unsigned path_traits(const char *path);
unsigned function_traits(const char *function);
Owner owner_of(unsigned traits);
