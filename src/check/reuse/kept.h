// What the files of this folder share: a project's links as the cache has them, and its edits.
#pragma once

#include "check/reuse/moves.h"
#include "check/reuse/reuse.h"
#include "check/reuse/slice.h"

typedef struct {
  uint64_t paths_hash, flows_hash;
  uint32_t function_count, first_pool, first_option, slot_count;
  uint64_t linked_slot_count;
} KeptHead;

typedef struct {
  uint64_t content_hash;
  uint64_t evaluations_hash;  // of those that solving used
  uint32_t first_function, first_task, first_input, first_output;
  uint64_t module;
} KeptUnit;

#define KEPT_SPANS(X)        \
  X(KeptHead, head)          \
  X(KeptUnit, units)         \
  X(Edge, edges)             \
  X(Group, groups)           \
  X(uint32_t, group_members) \
  X(FunctionLinks, links)    \
  X(Move, slot_moves)        \
  X(uint64_t, latest_keys)   \
  X(uint8_t, lexicon)

typedef struct {
  KEPT_SPANS(SPAN)
} Kept;

// A file whose text has changed, but not its slice.
typedef struct {
  Unit *unit;
  const Summary *earlier;
  Slice before, after;
} Edit;

struct Reuse {
  Project *project;
  GMappedFile *file;
  Kept kept;
  // The flows keep the numbers that their slots had when the project was linked.
  GMappedFile *flows;
  Vector slot_moves;  // from those to the present ones
  GArray *edits;      // in the order of their units
  bool has_values;
};

// kept.c
// False if there is none for these very files, or it is damaged.
bool kept_load(Reuse *reuse);
// It depends on no order.
uint64_t summary_evaluations_hash(const Summary *summary);

static inline const KeptUnit *kept_unit(const Reuse *reuse, const Unit *unit) {
  return &reuse->kept.units.at[unit - reuse->project->units];
}
