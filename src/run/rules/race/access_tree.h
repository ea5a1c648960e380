// The accesses of one lane, by address. Of those that differ only in time, the latest is kept.
#pragma once

#include "run/rules/race/access.h"

// Zero-initialised is empty.
typedef struct {
  struct AccessNode *root;
  uint32_t count;
} AccessTree;

void access_tree_add(AccessTree *tree, const Access *access);
// The latest tick in it, or 0.
uint32_t access_tree_last_tick(const AccessTree *tree);

// The accesses that reach into [start, end), with ticks in (after, until].
typedef struct {
  uint64_t start, end;
  uint32_t after, until;
} AccessFilter;

void access_tree_visit(const AccessTree *tree, AccessFilter filter,
                       void (*visit)(void *data, const Access *access), void *data);
void access_tree_remove(AccessTree *tree, AccessFilter filter);
