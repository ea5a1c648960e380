// Users' text stays text: each function makes any bytes harmless in one kind of output. Bytes that
// are not UTF-8 become U+FFFD, and NULL counts as empty.
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

// One line for a terminal: tabs become spaces; other control characters, line breaks and
// direction overrides become U+FFFD. Each character stays one character.
void append_terminal_text(GString *out, const char *text);
// The same, but line breaks are kept.
void append_terminal_lines(GString *out, const char *text);
// Mends whatever a CI runner that reads the text would take for a workflow command. The text
// is already safe for a terminal.
void defuse_workflow_commands(GString *text);
// For an element's content or a quoted attribute.
void append_html_text(GString *out, const char *text);
// A quoted JSON string, safe inside a <script> element too.
void append_json_string(GString *out, const char *text);
// A new reference. Unlike json_string(), it never fails.
json_t *json_text(const char *text);
// Any value, with the flags of json_dumps().
void append_json(GString *out, const json_t *value, size_t flags);
// Several times quicker than g_string_append_printf(), which shows in a long report.
void append_integer(GString *out, int64_t value);
