// A report reads libraries' source too: for their loops, their waits and their classes' names. So a
// kept folder has, of each file that it doesn't hold whole, the lines in the log's stacks and the
// headers of the blocks around them, without strings and comments.
#pragma once

#include "log/recording.h"

#define EXCERPTS_FILE "libraries.gglines"

void excerpts_add_site(const Process *process, uint32_t site);
void excerpts_add_sampled(const Process *process, uint32_t node);
// Does nothing unless lines were added.
void excerpts_save(const char *folder);
// The folder's excerpts stand in for each file that is missing here, or differs from them.
void excerpts_take(const char *folder);
