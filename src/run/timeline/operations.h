// Finds the calls that belong to the same framework operation as a hidden readback, or as one of
// many small uploads.
#pragma once

#include "log/recording.h"
#include "run/timeline/timeline.h"

// Sets `serves` in the timeline's tasks.
void operations_mark(Timeline *timeline, const Process *process);
