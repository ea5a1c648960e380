// Two levels may be loops that follow each other, as training and evaluation do in an epoch. By
// their counts alone, the rarer one would pass for a loop around the other.
#pragma once

#include "run/timeline/levels.h"

// Removes from `levels` those that run beside `own`, and neither inside nor around it.
void rivals_remove(const CallTree *tree, GArray *levels, Level own);
// The outermost of those, if it takes longer than `own`; else `own`. An evaluation must take far
// longer.
Level rivals_best(const CallTree *tree, const GArray *levels, Level own);
