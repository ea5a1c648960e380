// Says what the feeding thread did in each gap between two calls.
#pragma once

#include "run/rules/blame.h"
#include "run/timeline/segment.h"

// Sets the pieces and the `cause` of the timeline's tasks.
void host_time_explain(Timeline *timeline, const Measurements *measured, Blames *blames);
