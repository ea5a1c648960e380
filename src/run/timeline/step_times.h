// When a loop's steps ran on the host, and which of them are warm-up.
#pragma once

#include "run/timeline/steps.h"

// Sets `start_ns`, `end_ns` and `warm_steps`. The cursor, which is before the loop, moves to its
// end.
void loop_time(Loop *loop, Cursor *cursor);
