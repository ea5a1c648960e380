// A window, or the report on a running or killed job, may end in the middle of a step.
#pragma once

#include "run/timeline/steps.h"

// Takes what there is of that step out of the main loop, so that it doesn't shift the mean.
void unfinished_step_drop(Process *process);
