// Order that kernels may make through flags in memory. Work behind a kernel that waits for a flag
// may come after anything that the kernel itself doesn't precede, so such a pair is no sure race.
#pragma once

#include "run/rules/race/history.h"

// What might order two accesses, from least to most.
typedef enum {
  DOUBT_NONE,
  DOUBT_COLLECTIVE,  // only if another stream's collective meets this one
  DOUBT_FLAG,
  DOUBT_LOST_CODE,  // a kernel whose code is gone may do nothing but wait: the pair is unjudged
} Doubt;

// Queued work that may wait. With none of its fields set, it is unknown.
typedef struct {
  GraphContents *graph;
  Footprint *footprint;  // without it, the kernel may have had any arguments
  uint32_t kernel;
  bool may_be_gate;  // were its code to show that it only waits
  bool is_collective, has_pointer;
} Waiter;

static inline Waiter waiter_of(Footprint *footprint) {
  Arguments arguments = footprint_arguments(footprint);
  return (Waiter){.footprint = footprint,
                  .kernel = arguments.kernel,
                  .has_pointer = arguments_have_pointer(arguments)};
}

typedef struct FlagWaits FlagWaits;

// With `starts_late`, any of the process's kernels may be waiting on each lane already.
FlagWaits *flag_waits_new(Kernels *kernels, bool starts_late);
void flag_waits_free(FlagWaits *waits);
// For all work, before its accesses are checked: it starts when `before` is done.
void flag_waits_place(FlagWaits *waits, Epoch epoch, const Clock *before);
// After that, for a launch.
void flag_waits_add(FlagWaits *waits, Epoch epoch, const Waiter *waiter);
// The later access starts when `before` is done. Reads the kernels' code, so ask only when it
// counts.
Doubt flag_waits_between(FlagWaits *waits, const Access *earlier, const Access *later,
                         const Clock *before);
