// Whether a check covered what was asked for. Exit 0 and a new baseline both depend on it.
#pragma once

#include "check/checker.h"

// Adds a skip for each `hot` pattern that matches no file, and for a check of no file at all.
void coverage_add_gaps(const Discovery *discovery, const CheckerOptions *options, Report *report);
// Whether --hot's pattern matches a file, by its path in its project or its absolute one.
bool coverage_hot_option_matches(const char *pattern, const char *relative, const char *path);
// Saves the baseline, with the old one's entries for the files that were not checked.
bool coverage_save_baseline(const char *path, const Discovery *discovery, const Report *report,
                            GError **error);
