// Which lines differ from a commit. Git names the files and gives their old content; the lines
// are compared here, so that notebooks and staged or unsaved text work like any file.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Changes Changes;

// Compares the repository that holds `folder` with the point where its history left `revision`.
// With `staged`, the index stands for the work tree.
Changes *changes_load(const char *folder, const char *revision, bool staged, GError **error);
void changes_free(Changes *changes);

// Paths are absolute. An untracked file has changed on every line.
bool changes_touch_file(const Changes *changes, const char *path);
// `content` is the file's present code, or NULL to read it.
bool changes_touch_lines(Changes *changes, const char *path, GBytes *content, int first, int last);

bool git_knows_revision(const char *folder, const char *revision);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Changes, changes_free)
