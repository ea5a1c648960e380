// The files under a folder, from git or from the disk. Each function returns an array of Listed.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
  char *path;    // relative to the folder; another project may be one entry that ends with "/"
  bool regular;  // known to be no symlink, pipe or folder, though it may have been deleted
  // Only from the index:
  char *id;     // of its content
  bool staged;  // it differs from HEAD
  bool stale;   // the work tree differs from it
} Listed;

// What git tracks or would track; outside a repository, what list_disk() finds.
GArray *list_work_tree(const char *folder, GPtrArray *notices, GError **error);
// Leaves out hidden folders, virtual environments and build caches. Follows no symlink.
GArray *list_disk(const char *folder, GError **error);
// The regular files in git's index.
GArray *list_index(const char *folder, GError **error);
// The regular files of a commit, as if it were the index and all of it were staged.
GArray *list_commit(const char *folder, const char *revision, GError **error);
