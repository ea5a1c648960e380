// Evaluation and saving that a loop does between its steps.
#pragma once

#include "run/timeline/call_tree.h"
#include "run/timeline/steps.h"

// Of Aside, in order, for a loop whose stretch the tree has counted or listed.
GArray *asides_find(const CallTree *tree, const GArray *steps, uint32_t end_event);
