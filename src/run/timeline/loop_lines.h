// Where in the source the loops of a call tree are.
#pragma once

#include "run/timeline/levels.h"

// Finds the nearest frame at or above the node that is inside a loop of its function. Returns its
// node and sets the loop's header; or returns 0.
uint32_t loop_around(const CallTree *tree, uint32_t node, Frame *header);
// The same for the loop whose turns the level counts.
uint32_t level_loop(const CallTree *tree, const Level *level, Frame *header);
// That loop's header. Without one, the call that repeats it, or else its first line.
Frame level_place(const CallTree *tree, const Level *level);
// The outermost frame that leads to `node` and not to `other`.
uint32_t branch_to(const CallTree *tree, uint32_t node, uint32_t other);
// Whether the way to `node`, once it has parted from that to `other`, is named after an evaluation
// or is taken only now and then.
bool branch_evaluates(const CallTree *tree, uint32_t node, uint32_t other);
