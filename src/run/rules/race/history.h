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
// the host made it.
void history_add(History *history, const Access *access, const Clock *before);
// The host frees an allocation. Without `prove`, a kernel's use of it is never certain.
void history_add_free(History *history, const Access *ending, const Clock *before, bool prove);

// What a graph touches. It is reference-counted.
typedef struct {
  GPtrArray *kernels;  // of Footprint
  GArray *ranges;      // of Access, without epoch or origin
  bool has_gaps;       // some of its work went unjudged
  bool has_unknown_nodes, has_collectives;
  bool may_signal;  // as its last checked launch could
  uint64_t launches, unfolded;
} GraphContents;

GraphContents *graph_contents_new(void);
void graph_contents_unref(GraphContents *contents);

// What is costly and repeats is judged the first 64 times, and then 4 times in 256.
static inline bool is_sampled(uint64_t number) {
  return number < 64 || number % 256 < 4;
}

// Of a kernel or of a graph.
typedef struct {
  Footprint *footprint;
  GraphContents *graph;
  Epoch epoch;
  Origin origin;
  uint64_t index;  // of its call
} Launch;

// The same for all that a launch touches.
void history_add_launch(History *history, Launch launch, const Clock *before);
// The memory has a new life.
void history_forget(History *history, uint64_t address, uint64_t bytes);
// How many launches might have raced, and have a pointer without a range, since the last time.
uint64_t history_take_unjudged(History *history);
