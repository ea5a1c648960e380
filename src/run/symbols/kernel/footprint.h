// The memory that one launch touches. Working that out takes time, so it is done only when asked.
#pragma once

#include "run/symbols/kernel/kernels.h"
#include "run/symbols/kernel/reach.h"

// What the launches of one process share: their parameters, and what was derived from them.
typedef struct Footprints Footprints;

Footprints *footprints_new(Kernels *kernels);
void footprints_free(Footprints *footprints);
// Takes a LOG_PARAMETERS record.
void footprints_add_parameters(Footprints *footprints, const LogHead *record);

// The launch's accesses of one kind through one pointer.
typedef struct {
  // With `bytes`, its address is the first that is touched. Without, it is the pointer, and how far
  // the kernel reaches could not be derived.
  Touch touch;
  uint64_t bytes;  // from the first to the last; not all between need be touched
  uint64_t pointer;
  uint64_t pattern;  // equal for extents that differ only in their address
  Reach reach;
} Extent;

// Reference-counted. It copies the arguments, and must not outlive `footprints`.
typedef struct Footprint Footprint;

Footprint *footprint_new(Footprints *footprints, Arguments arguments);
Footprint *footprint_ref(Footprint *footprint);
void footprint_unref(Footprint *footprint);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Footprint, footprint_unref)

// For one that lives long: the shared sets of parameters are dropped when there are too many.
void footprint_keep_parameters(Footprint *footprint);
Arguments footprint_arguments(const Footprint *footprint);
// FlagUses of its kernel.
unsigned footprint_flag_uses(const Footprint *footprint);
// As kernels_may_wait(), but false if this launch's arguments and grid lead no thread to the wait.
bool footprint_may_wait(const Footprint *footprint);
// They live as long as the footprint.
const Extent *footprint_extents(Footprint *footprint, unsigned *count);
// After footprint_extents(): whether any of them lacks its range.
bool footprint_has_gaps(const Footprint *footprint);
// The first use of a pointer into the range that the code was traced to make, without a range of
// its own. That needs no emulation.
bool footprint_use_within(const Footprint *footprint, uint64_t start, uint64_t bytes, Touch *use);
// As reach_floor(), for an extent with bytes.
Found footprint_floor(Footprint *footprint, const Extent *extent, uint64_t address);
