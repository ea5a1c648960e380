// The latest accesses to each piece of memory, and those that a new one collides with.
#pragma once

#include "run/rules/race/clock.h"
#include "run/symbols/kernel/kernels.h"

// The call that made an access.
typedef struct {
  uint32_t site, stream;
  uint32_t kernel;  // of a launch
  uint8_t op;       // Op
} Origin;

typedef struct {
  Touch touch;
  uint64_t bytes;         // the exact extent, from first byte to last; 0 for a kernel's pointer
  uint32_t width, pitch;  // of the rows within that extent, or 0 if it has no holes
  Epoch epoch;
  Origin origin;
} Access;

static inline Touch exact_touch(uint64_t address, TouchKind kind) {
  return (Touch){.address = address, .kind = kind, .certain = true};
}

// Two accesses to the same bytes, at least one of them a write, that VIEW_UNSTALLED doesn't order.
typedef void (*CollisionFunc)(void *data, const Access *earlier, const Access *later, bool certain);

typedef struct History History;

// What `host` covers is past, and may be dropped.
History *history_new(const Clock *host, CollisionFunc collide, void *data);
void history_free(History *history);
// Reports the collisions of an access that starts when `before` is done, and remembers it unless
// the host made it.
void history_add(History *history, const Access *access, const Clock *before);
// The memory has a new life.
void history_forget(History *history, uint64_t address, uint64_t bytes);
