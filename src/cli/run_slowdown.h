// `gpuguard run --max-slowdown`: holds the step to that of the --baseline report.
#pragma once

#include "cli/run_options.h"
#include "run/view/compare/compare.h"

enum { MOST_SLOWDOWN = 10000 };  // percent

// Both do nothing without the option. The first is for before the program runs.
bool run_slowdown_prepare(RunOptions *options, GError **error);
// After the summary. Sets `failed` if the limit is exceeded, and else leaves it.
bool run_slowdown_apply(const RunOptions *options, Report *report, bool *failed, GError **error);
