// Which file a path names, however it is spelled.
#pragma once

#include <linux/limits.h>
#include <stdbool.h>

// Absolute, with every link followed, even if the last parts don't exist yet. Returns 0 or an
// errno.
int path_resolve(const char *path, char resolved[PATH_MAX]);
// Through links, hard links and `..`, and for files that don't exist yet. A device or a pipe holds
// nothing to lose, so it is the same as nothing.
bool path_is_same_file(const char *one, const char *other);
// Whether `path` is `folder`, or lies anywhere below it.
bool path_is_within(const char *path, const char *folder);
