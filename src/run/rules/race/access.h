// One call's use of one piece of memory, and whether two such uses have a byte in common.
#pragma once

#include "run/rules/race/clock.h"
#include "run/symbols/kernel/footprint.h"

// The call that made an access. The host's own code counts as OP_WAKE.
typedef struct {
  uint32_t site, stream;
  uint32_t kernel;  // of a launch
  uint8_t op;       // Op
  // It is queued behind a host function, which may hold it back until other work is done.
  bool may_be_held;
} Origin;

typedef struct {
  Touch touch;
  uint64_t bytes;         // from first byte to last; 0 for a kernel's pointer without a range
  uint32_t width, pitch;  // of the rows within that, or 0
  Epoch epoch;
  Origin origin;
  // For a kernel's range, which may have holes anywhere. The access doesn't own them.
  Footprint *footprint;
  const Extent *extent;
} Access;

static inline Touch exact_touch(uint64_t address, TouchKind kind) {
  return (Touch){.address = address, .kind = kind, .certain = true};
}

static inline Access access_of_extent(Footprint *footprint, const Extent *extent) {
  return (Access){extent->touch, extent->bytes, .footprint = extent->bytes ? footprint : NULL,
                  .extent = extent->bytes ? extent : NULL};
}

// A kernel that waits for a flag may have ordered itself with anything.
static inline bool access_awaits_flag(const Access *access) {
  return access->footprint && footprint_flag_uses(access->footprint) & FLAG_AWAITED;
}

// The ranges of the collectives that a launch carries out, as an array of Access; or NULL.
GArray *collective_ranges(const Event *launch);

// Nothing that it may meet lies at or beyond this.
static inline uint64_t access_end(const Access *access) {
  return access->touch.address +
         (access->bytes ? access->bytes : (uint64_t)MAX(access->touch.end, 1));
}

// Equal for accesses that differ only in their address, kind and time.
uint64_t access_pattern(const Access *access);

typedef enum { APART, MAY_MEET, MEET } Overlap;

// MEET is proved. `proofs` is a plain hash table, in which searches leave their results.
Overlap accesses_overlap(const Access *a, const Access *b, GHashTable *proofs);
