// Two levels may be loops that follow each other, as training and evaluation do in an epoch. By
// their counts alone, the rarer one would pass for a loop around the other.
#pragma once

#include "run/timeline/levels.h"

// Removes from `levels` those that run beside `own`, and neither inside nor around it.
void rivals_remove(const CallTree *tree, GArray *levels, Level own);
// The outermost of those, if it is likelier to be the main loop than `own`; else `own`.
Level rivals_best(const CallTree *tree, const GArray *levels, Level own);
