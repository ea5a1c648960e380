// The path patterns of the configuration and of --hot.
#pragma once

#include <stdbool.h>

// A pattern matches a relative path that contains it. With *, ? or [ it is also a glob, which may
// start at any folder and takes in all below a folder that it names. * stays within a name, and **
// crosses folders. The path counts as starting with / or ./, and such a glob starts there.
bool pattern_matches(const char *pattern, const char *path);
bool any_pattern_matches(char *const *patterns, unsigned count, const char *path);
// As in git: a pattern matches whole names only, one that ends in / only folders, and the last to
// match decides, with ! taking a file back in.
bool patterns_exclude(char *const *patterns, unsigned count, const char *path);
