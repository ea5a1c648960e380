// What marks a loop's steps, so that later stretches are cut into the same ones: the entries to a
// node of the call tree, or the exits from it. An anchor is that node's key, with flags in its low
// bits.
#pragma once

#include "run/timeline/call_tree.h"

enum {
  ANCHOR_EXITS = 1,
  ANCHOR_AFTER_TRAINING = 2,  // only the first entry since an optimizer ran counts
  ANCHOR_TURNS = 3,           // instead, the turns of the loop around the node; see turns.h
  ANCHOR_FLAGS = 3,
  // Above the flags: how many marks make a step, if more than one; see sampled_loops.h.
  ANCHOR_PERIOD_SHIFT = 2,
  ANCHOR_MAX_PERIOD = (1 << 14) - 1,
  ANCHOR_BITS = ANCHOR_MAX_PERIOD << ANCHOR_PERIOD_SHIFT | ANCHOR_FLAGS,
};

static inline uint64_t anchor_of(const CallNode *node, unsigned flags) {
  return (node->key & ~(uint64_t)ANCHOR_BITS) | flags;
}

// For steps that were found in the events that the tree has counted. 0 if no node marks them.
uint64_t anchor_learn(const CallTree *tree, const GArray *steps, uint32_t end_event);

// Appends the events before `end_event` at which a step starts, but for the first. Returns the
// event of the first entry, or `end_event` if there is none.
uint32_t anchor_mark(const CallTree *tree, uint64_t anchor, uint32_t end_event, GArray *starts);
