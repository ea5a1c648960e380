// The log of `chips evolve`: a JSON line for each generation.
#pragma once

#include <gpuguard/chips.h>
#include <stdio.h>

// Opens the log to go on after generation `done`, which is 0 for a new search. A killed search has
// logged past its saved state, perhaps up to the middle of a line, and that part is cut off.
// Returns NULL with errno set.
FILE *chips_log_open(const char *path, uint64_t done);
void chips_log_write(FILE *log, const gg_chips_progress *best);
