// From the paths that were named to the files of each project that they touch.
#pragma once

#include "workspace/config.h"

typedef struct {
  char *root;
  const Config *config;  // borrowed until projects_forget()
  GArray *files;         // of CheckFile, by path; `reported` if it is at or under a named path
  char *revision;        // that they come from, or NULL
  Config *own_config;    // that revision's, or NULL
} FileSet;

typedef struct {
  GPtrArray *sets;     // of FileSet
  GPtrArray *notices;  // about paths that hold nothing to check
  GHashTable *named;   // the paths, absolute
  GArray *skipped;     // of Skip: what was named and will not be checked
} Discovery;

// `paths` ends with NULL. With `staged`, files come from git's index, and only those that are
// staged are reported. Paths outside any project together make one.
Discovery *discover(const char *const *paths, bool staged, GError **error);
// The same, with the files and the configuration that a commit has.
Discovery *discover_revision(const char *const *paths, const char *revision, GError **error);
// One project as it was, to compare with. None of its files is reported.
Discovery *discover_earlier(const char *root, const char *commit, GError **error);
// For one file, which may not be on the disk yet. Outside any project, its context is `folder`, if
// that holds it. Both are absolute and resolved; `folder` may be NULL.
Discovery *discover_open_file(const char *path, const char *folder, GError **error);
void discovery_free(Discovery *discovery);

// Absolute. The caller frees it.
char *file_set_path(const FileSet *set, const CheckFile *file);
// From its content if it has one, else from the disk.
GPtrArray *file_set_lines(const FileSet *set, const CheckFile *file);
// Returns the file at this absolute path, or NULL.
CheckFile *file_set_find(const FileSet *set, const char *path);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Discovery, discovery_free)
