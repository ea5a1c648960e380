// What `check` asks of git. It runs the user's own git, so ignore rules, work trees and the index
// that a hook is given all mean what they mean there.
#pragma once

#include <glib.h>
#include <stdbool.h>

// The nearest folder at or above `folder` that holds .git, or NULL. The caller frees it.
char *git_top(const char *folder);

// Runs git in the folder `top` and returns its output, which is followed by a NUL. `arguments`
// ends with NULL. `input` may be NULL.
GBytes *git_run(const char *top, const char *const *arguments, const GString *input,
                GError **error);
// The same, for output of one line.
char *git_line(const char *top, const char *const *arguments, GError **error);
// The same, for output of fields that each end with a NUL.
GPtrArray *git_fields(const char *top, const char *const *arguments, GError **error);
// The id of the commit that a revision names.
char *git_commit(const char *top, const char *revision, GError **error);
// What a commit has at this absolute path, or NULL.
GBytes *git_file_at(const char *path, const char *commit);
// The content of each object, as a GBytes.
GPtrArray *git_blobs(const char *top, const GPtrArray *ids, GError **error);

#define GIT_ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})
