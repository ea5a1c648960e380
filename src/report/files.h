// Paths as they are shown, source lines, and reading and writing whole files.
#pragma once

#include "report/finding.h"

// The part of an absolute `path` below `folder`; "" if they are the same; NULL if it is elsewhere.
const char *path_below(const char *folder, const char *path);
// Relative to the working directory when under it. Points into `path`.
const char *path_shorten(const char *path);

// The content is followed by a NUL.
GBytes *file_read(const char *path, GError **error);
json_t *file_read_json(const char *path, GError **error);
// Writes a temporary file, then renames it. Keeps permissions, and writes through a symlink, a
// pipe or a device.
bool file_write(const char *path, const char *text, size_t size, GError **error);

// A text's lines, without the BOM or line endings. Free with g_ptr_array_unref().
GPtrArray *text_lines(const char *text, size_t size);
// Reads `source` from the file for each finding that lacks it. An unreadable file leaves it NULL.
void report_load_sources(Report *report);
