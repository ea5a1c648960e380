// Python syntax that is newer than the grammar.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Replaces it with older syntax of the same length and, for our purposes, the same meaning.
// Returns whether anything changed. A NUL must follow the text.
bool python_hide_newer_syntax(char *text, size_t size);
// Returns the end of the comment or string that starts here, or else the next character.
char *python_skip_token(char *at, const char *end);
