// The temporary files of save.c. Each is locked by its writer, so one without a lock is left over.
#pragma once

#include <linux/limits.h>
#include <sys/types.h>

// A new, locked file in `folder`. Returns its descriptor, or -1 with errno set.
int temporary_create(const char *folder, mode_t mode, char path[PATH_MAX]);
// Removes the ones whose writers have died.
void temporary_sweep(const char *folder);
