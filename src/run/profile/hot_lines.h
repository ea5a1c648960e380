// The summary's `hot_lines`, from which `check --profile` learns what ran per step.
#pragma once

#include "run/profile/job.h"

// Appends HotLines. `calls` says, by site, how many calls each made in the steady state.
void hot_lines_find(GArray *lines, const Process *process, const uint64_t *calls);
void hot_lines_write(const Job *job, Report *report);
