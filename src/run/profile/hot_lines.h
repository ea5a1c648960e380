// The summary's `hot_lines`, from which `check --profile` learns what ran per step.
#pragma once

#include "run/rules/analysis.h"

typedef struct HotLines HotLines;

HotLines *hot_lines_new(void);
// `calls` says, by site, how many calls each made in the steady state.
void hot_lines_add(HotLines *lines, const Process *process, const uint64_t *calls);
// Writes the list, and frees `lines`.
void hot_lines_finish(HotLines *lines, Report *report);
