// Which lines differ from a commit. Git names the files and gives their old content; the lines
// are compared here, so that notebooks and staged or unsaved text work like any file.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Changes Changes;

// Compares the repository that holds `folder` with the point where its history left `revision`.
// With `staged`, the index stands for the work tree; so does B, in a range `A..B`.
Changes *changes_load(const char *folder, const char *revision, bool staged, GError **error);
void changes_free(Changes *changes);
// The commit that it compares with, or NULL before the first.
const char *changes_base(const Changes *changes);

// Paths are absolute. An untracked file has changed on every line.
bool changes_touch_file(const Changes *changes, const char *path);
// Whether any source, configuration or baseline at or below the path has changed, come or gone.
bool changes_touch_tree(const Changes *changes, const char *path);
// `content` is the file's present code, or NULL to read it.
bool changes_touch_lines(Changes *changes, const char *path, GBytes *content, int first, int last);
// Where a line that did not change stood before: returns the path, and sets `line`.
const char *changes_earlier_place(Changes *changes, const char *path, GBytes *content, int *line);
// What became of an earlier path.
const char *changes_later_path(const Changes *changes, const char *path);

// The B of `A..B` or `A...B`; NULL for a single revision, or none.
const char *range_end(const char *revision);
bool git_knows_revision(const char *folder, const char *revision);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Changes, changes_free)
