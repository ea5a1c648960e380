// The driver's allocations in one process: those that live, and those freed for good.
#pragma once

#include "run/rules/race/access.h"

typedef struct {
  uint64_t start, bytes;
  uint64_t born_ns;
  uint64_t born_at;  // the index of its call
  uint32_t site;
  MemoryKind kind;
  bool pooled;  // stream-ordered
  bool freed;
  Origin freed_by;
  Epoch freed_in;
  uint64_t freed_at;  // the index of that call
} Allocation;

typedef struct Allocations Allocations;

Allocations *allocations_new(void);
void allocations_free(Allocations *allocations);
// Takes the place of any that it overlaps.
void allocations_add(Allocations *allocations, const Event *allocation, uint64_t index);
// The one that holds the address, or NULL. Valid until the next change.
Allocation *allocations_at(const Allocations *allocations, uint64_t address);
// Drops those that reach into the range: all, or only the freed ones.
void allocations_forget(Allocations *allocations, uint64_t start, uint64_t bytes, bool only_freed);
