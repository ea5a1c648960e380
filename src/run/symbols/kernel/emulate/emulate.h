// Runs one thread of a kernel on the host, as far as its addresses go: integer instructions are
// carried out with the launch's real parameters, and whatever comes from memory is unknown.
#pragma once

#include "log/race_records.h"
#include "run/symbols/kernel/sass.h"

enum { AXES = 6, FIRST_EMULATED_ARCH = 75, LAST_EMULATED_ARCH = 90 };

// A block's x, y and z, then a thread's.
typedef struct {
  uint32_t at[AXES];
} ThreadIndex;

typedef struct {
  const SassCode *code;
  LogGeometry geometry;
  const uint8_t *parameters;
  uint32_t size;
  // For each 32-bit word of those: 1 + the number of the pointer whose upper half it is, or 0.
  const uint16_t *pointers;
  bool *words_read;  // likewise for each; set as the code reads them
} EmulatedLaunch;

// An access to global memory through one of the pointers.
typedef struct {
  uint64_t address;  // 0 if it depends on something unknown
  uint16_t pointer;  // its number
  uint8_t bytes;
  uint8_t kind;  // UseKind
  bool certain;  // it happens whatever is in memory
} EmulatedAccess;

typedef void (*AccessFunc)(void *data, const EmulatedAccess *access);

typedef struct {
  uint32_t steps;
  // It may make other accesses: it ran out of steps, met an instruction that isn't in the table,
  // or used an address of unknown origin.
  bool incomplete;
} Emulated;

Emulated emulate_thread(const EmulatedLaunch *launch, ThreadIndex thread, uint32_t max_steps,
                        AccessFunc found, void *data);
// Runs all threads at once, with their indexes and the pointers' values unknown. Unless the result
// is incomplete, `reached` marks every instruction that a thread may run; but of the branches, only
// those that close a loop whose number of rounds is unknown.
Emulated emulate_all_threads(const EmulatedLaunch *launch, uint32_t max_steps, bool *reached);
