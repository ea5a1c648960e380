// Follows a kernel's parameters through its machine code (Volta and later) to its memory accesses.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

// USE_PASSED: handed to a function whose code is elsewhere.
typedef enum { USE_PASSED = 1, USE_READ, USE_ATOMIC, USE_WRITE } UseKind;

enum { SASS_MAX_SOURCES = 128 };
typedef unsigned __int128 SourceSet;  // bit i stands for SassTrace.sources[i]

// A 32-bit word of the parameters that the code reads.
typedef struct {
  uint32_t offset;
  bool indexed;  // the first of an array that is indexed at run time
} Source;

// One access to global memory, as the first thread of the first block makes it.
typedef struct {
  SourceSet high;  // flows into the address's upper half: a pointer, whatever is added to it
  SourceSet low;   // is added into the lower half: that pointer, and offsets
  UseKind kind;
  int32_t constant;  // bytes added by the code itself
  uint8_t size;
  bool by_thread;   // the address depends on the thread or block
  bool by_data;     // the address depends on values in memory
  bool tensor_map;  // `constant` is instead the offset of a tensor map among the parameters
} SassUse;

typedef struct {
  Source sources[SASS_MAX_SOURCES];
  int source_count;
  uint32_t parameter_size;
  GArray *uses;  // of SassUse
} SassTrace;

typedef struct {
  const uint8_t *text;
  size_t size;
  int arch;                                 // 90 for sm_90
  uint16_t parameter_base, parameter_size;  // in constant bank 0
  const uint8_t *constants;                 // its own bank, with its tables of jumps
  size_t constants_size;
} SassCode;

enum { SASS_WORDS = 8192, UNLISTED_SOURCE = 1 };
// Only the parameter words that `wanted` marks, by offset / 4, and arrays get a source each. The
// rest share source 0, whose set is UNLISTED_SOURCE.
SassTrace *sass_trace(const SassCode *code, const bool wanted[SASS_WORDS]);
void sass_trace_free(SassTrace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SassTrace, sass_trace_free)
