// Paths as they are shown, source lines, and reading and writing whole files.
#pragma once

#include "base/outputs.h"
#include "report/finding.h"

// The part of an absolute `path` below `folder`; "" if they are the same; NULL if it is elsewhere.
const char *path_below(const char *folder, const char *path);
// Absolute, with symlinks resolved.
const char *working_directory(void);
// Relative to the working directory when under it. Points into `path`.
const char *path_shorten(const char *path);
// The same for a `folder` of one's choice, unless that is NULL.
const char *path_from(const char *folder, const char *path);

// The content is followed by a NUL.
GBytes *file_read(const char *path, GError **error);
json_t *file_read_json(const char *path, GError **error);
// `path` is only for the message.
json_t *json_parse_file_text(const char *path, GBytes *content, GError **error);
// save_bytes() and outputs_check(), with a GError.
bool file_write(const char *path, const char *text, size_t size, GError **error);
bool files_check_outputs(const NamedFile *outputs, size_t output_count, const NamedFile *inputs,
                         size_t input_count, GError **error);

// A source file's text: what was pinned for it, or else what it holds now. NULL unless it is a
// regular file that can be read.
GBytes *source_read(const char *path);
// The text must be followed by a NUL. It is `hidden` if it went through source_hide_text().
void source_pin(const char *path, GBytes *text, bool hidden);
bool source_is_pinned(const char *path);
// Whether it is pinned, and the file now holds another text.
bool source_has_changed(const char *path);

// 3 if the text starts with a UTF-8 byte order mark, else 0.
size_t bom_size(const char *text, size_t size);
// A text's lines, without the BOM or line endings. Free with g_ptr_array_unref().
GPtrArray *text_lines(const char *text, size_t size);
// The same in UTF-8, where a coding line names another encoding.
GPtrArray *source_lines(GBytes *content);
// The same for a file; none if it cannot be read.
GPtrArray *file_lines(const char *path);
// Reads `source` from the file for each finding that lacks it. An unreadable file leaves it NULL.
void report_load_sources(Report *report);
