// A loop that makes no driver call of its own is in no call tree: all its calls are in inner
// loops, or it hands each turn to another thread. The order of calls and samples shows it.
#pragma once

#include "run/timeline/levels.h"

typedef struct {
  Frame header;     // has no line if there is no such loop
  GArray *turns;    // of uint32_t: the steps that start one; NULL if they don't show. The caller's
  uint32_t period;  // how many of the level's steps make each; 0 if that varies
  bool is_own;      // the level has no loop of its own, so this is the one that repeats it
} SampledLoop;

// The loop around the level, whose `steps` lie ahead of the cursor or start at it.
SampledLoop sampled_loop_around(const CallTree *tree, const Level *level, const GArray *steps,
                                Cursor cursor);
