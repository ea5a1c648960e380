// The files under a folder, from git or from the disk. Paths are relative to the folder. Another
// project's folder may stand for all that is in it, with a "/" at its end.
#pragma once

#include <glib.h>
#include <stdbool.h>

// What git tracks or would track; outside a repository, what list_disk() finds.
GPtrArray *list_work_tree(const char *folder, GPtrArray *notices, GError **error);
// Leaves out hidden folders, virtual environments and build caches. Follows no symlink.
GPtrArray *list_disk(const char *folder, GError **error);

typedef struct {
  char *path;
  char *id;     // of its content in the index
  bool staged;  // it differs from HEAD
  bool stale;   // the work tree differs from it
} IndexEntry;

// An array of IndexEntry: the regular files in git's index.
GArray *list_index(const char *folder, GError **error);
