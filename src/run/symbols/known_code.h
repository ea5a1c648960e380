// Whose code a frame is, by the rows of known_code.def.
#pragma once

#include "run/symbols/stacks.h"

typedef enum {
  CODE_RUNTIME = 1 << 0,
  CODE_LIBRARY = 1 << 1,
  CODE_PACKAGE = 1 << 2,           // a library, though it lies below the standard library's folder
  CODE_STANDARD_LIBRARY = 1 << 3,  // runtime, unless it is a package
  CODE_LAUNCH_STUB = 1 << 4,       // its caller is the kernel's host side, not the launch
  CODE_LOADS = 1 << 5,
  CODE_AWAITS_DOWNLOAD = 1 << 6,
  CODE_AWAITS_ARRAY = 1 << 7,
  CODE_PLUMBING = 1 << 8,
  CODE_ASKS_ONCE = 1 << 9,
  CODE_HARMLESS_ACCESS = 1 << 10,
  CODE_HANDLES_REQUEST = 1 << 11,
  CODE_SERVES_CONNECTION = 1 << 12,  // and so a request, unless it waits to read one
  CODE_AWAITS_REQUEST = 1 << 13,
  CODE_READS_STREAM = 1 << 14,  // a coroutine waits for a connection's data
  CODE_WAITS_BY_HOST_FUNCTIONS = 1 << 15,
  CODE_COMPILES = 1 << 16,  // or tunes kernels
  CODE_MODEL = 1 << 17,
  CODE_BACKWARD = 1 << 18,
  CODE_OPTIMIZER = 1 << 19,
  CODE_SAVES = 1 << 20,
  CODE_AWAITS_WORKERS = 1 << 21,  // of a data loader
  CODE_MAKES_BATCH = 1 << 22,     // a data loader without workers
  CODE_AWAITS_THREAD = 1 << 23,
  CODE_DISPATCHES = 1 << 24,  // as the innermost frame: a framework's way to its next launch
  CODE_FIRST_CALL = 1 << 25,  // the path that a compiled function takes the first time
  CODE_AWAITS_QUEUE = 1 << 26,
  CODE_ONLY_WAITS = 1 << 27,
  CODE_WRITES_DATA = 1 << 28,       // which is saving if few steps do it
  CODE_READS_OWN_TIMERS = 1 << 29,  // as the innermost frame of a wait for an event
  CODE_AWAITS_PEERS = 1 << 30,      // other processes of the job
} CodeTrait;

// CodeTraits. Each takes any text, and remembers its answer.
unsigned path_traits(const char *path);
// It was a library's where it ran, which a console script's path alone doesn't show.
void path_note_library(const char *path);
unsigned function_traits(const char *function);
unsigned module_traits(const Process *process, uint32_t module);
// Those of its file and of its function.
unsigned python_frame_traits(const Process *process, const LogPythonFrame *frame);
// Those of all its Python frames.
unsigned site_python_traits(const Process *process, uint32_t site);
unsigned site_module_traits(const Process *process, uint32_t id);
Owner owner_of(unsigned traits);
