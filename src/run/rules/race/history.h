// What each lane has done to memory, and what of that a new access collides with.
#pragma once

#include "run/rules/race/allocations.h"

// Two accesses to the same bytes, at least one of them a write, that VIEW_UNSTALLED doesn't order.
typedef void (*CollisionFunc)(void *data, const Access *earlier, const Access *later, bool certain);

typedef struct History History;

// What `host` covers is past, and may be dropped. `allocations` may be NULL.
History *history_new(const Clock *host, const Allocations *allocations, CollisionFunc collide,
                     void *data);
void history_free(History *history);
// Reports the collisions of an access that starts when `before` is done, and remembers it unless
// the host made it. The host's own are checked against copies only.
void history_add(History *history, const Access *access, const Clock *before);
// The host frees an allocation. Without `prove`, a kernel's use of it is never certain.
void history_add_free(History *history, const Access *ending, const Clock *before, bool prove);

typedef struct {
  Footprint *footprint;
  Epoch epoch;
  Origin origin;
  uint32_t index;  // of its event
} KernelLaunch;

// The same for all that a launch touches.
void history_add_launch(History *history, KernelLaunch launch, const Clock *before);
// The memory has a new life.
void history_forget(History *history, uint64_t address, uint64_t bytes);
// How many launches might have raced, and have a pointer without a range.
uint64_t history_unjudged(const History *history);
