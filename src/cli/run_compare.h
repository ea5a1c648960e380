// `gpuguard run --baseline`: what was gained or lost since an earlier report.
#pragma once

#include "report/finding.h"
#include "run/view/compare/compare.h"

// Fails if the file can't serve as a baseline for `run`. It is quick: ask before the program runs.
bool run_baseline_check(const char *path, GError **error);
// Adds the comparison to the headline and summary, before the baseline's findings are removed.
// Fails if the earlier report is of another program.
bool run_compare(const char *path, const char *command, Report *report, GError **error);
// Fails if the two are reports of different programs.
bool runs_check_same_program(const SavedRun *old, const SavedRun *new, GError **error);
