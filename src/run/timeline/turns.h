// The turns of a loop in which no call is made on every turn, as when it takes one of two branches,
// or calls one of several functions. No count shows them, but the order of the lines does.
#pragma once

#include "run/timeline/call_tree.h"

// Whether some turns of the loop around the node may pass it by. The tree has counted them.
bool turns_may_skip(const CallTree *tree, uint32_t node);
// Appends the events from `first` to before `end` that start a turn of that loop, but for its first
// call. Returns that call's event, or `end`.
uint32_t turns_mark(const CallTree *tree, uint32_t node, uint32_t first, uint32_t end,
                    GArray *starts);
