// Which of a process's stalls count, now that its loops are known.
#pragma once

#include "run/profile/result.h"

// An empty list of StallVerdict, which owns what is added to it.
GArray *verdicts_new(void);
void verdicts_add(GArray *verdicts, const Result *result);
// How many steps the process has made inside the marked region.
uint64_t result_steps_in_region(const Result *result, const char *region);
