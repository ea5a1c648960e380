// Reinforcement learning runs its model many times, and then trains on what it saw. By its calls
// that is an evaluation, but it comes before the training, on every turn, and is most of the work.
#pragma once

#include "run/timeline/levels.h"

// If the loop's asides are such rollouts, makes each the start of a step, sets the anchor, and says
// so.
bool rollouts_take(Loop *loop, const CallTree *tree, uint32_t optimizer);
