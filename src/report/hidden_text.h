// Source without its strings and comments, in which people write tokens.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// In a report or a baseline: true beside a `source` that is from such a text.
#define SOURCE_HIDDEN_FIELD "source_hidden"

// Stars out what literals and block comments hold, and blanks line comments, unless a comment has
// gpu-ok. Lines and columns stay as they are. The text is followed by a NUL.
void source_hide_text(char *text, size_t size, const char *path);
// Whether `hidden` may be what that made of `line`, apart from spaces.
bool hidden_line_matches(const char *hidden, const char *line);
