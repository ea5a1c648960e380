// A loop that is written as a recursion makes each call from a new stack, so no site repeats. Here
// sites that differ only in their depth are folded onto the shallowest.
#pragma once

#include "run/symbols/stacks.h"

typedef struct {
  uint32_t onto;    // the site that stands for this one
  uint32_t deeper;  // one that is folded onto it, or 0
  uint16_t call;    // that one's frame which calls itself; see site_frame()
} Folding;

// By site; NULL if there is no such recursion. The caller frees it. One inside a loop
// counts only with `in_loops`.
Folding *recursion_fold(const Process *process, bool in_loops);
