#include "report/escape.h"

#include <stdbool.h>
#include <string.h>

enum { REPLACEMENT = 0xFFFD };

// Appends a character that is not plain in this kind of output.
typedef void (*AppendSpecial)(GString *out, gunichar character);

static const bool IS_SPECIAL[256] = {
    [0 ... ' ' - 1] = true, [0x7F ... 0xFF] = true, ['"'] = true, ['\''] = true,
    ['\\'] = true,          ['<'] = true,           ['>'] = true, ['&'] = true};

// Before 2.76, GLib appends a string through three calls.
static void append_plain(GString *out, const char *text, size_t size) {
  if (out->len + size >= out->allocated_len) {
    g_string_append_len(out, text, (gssize)size);
    return;
  }
  memcpy(out->str + out->len, text, size);
  out->str[out->len += size] = '\0';
}

static void append_escaped(GString *out, const char *text, AppendSpecial append_special) {
  while (text && *text) {
    const char *end = text;
    while (!IS_SPECIAL[(unsigned char)*end]) end++;
    append_plain(out, text, end - text);
    if (!*end) return;
    gunichar character = g_utf8_get_char_validated(end, -1);
    bool valid = (gint32)character >= 0;
    append_special(out, valid ? character : REPLACEMENT);
    text = valid ? g_utf8_next_char(end) : end + 1;
  }
}

static void append_to_terminal(GString *out, gunichar character) {
  bool is_control = character < ' ' || (character >= 0x7F && character < 0xA0);
  bool turns_text =
      (character >= 0x2028 && character <= 0x202E) || (character >= 0x2066 && character <= 0x2069);
  if (character == '\t') {
    g_string_append_c(out, ' ');
  } else {
    g_string_append_unichar(out, is_control || turns_text ? REPLACEMENT : character);
  }
}

static void append_to_terminal_lines(GString *out, gunichar character) {
  if (character == '\n') {
    g_string_append_c(out, '\n');
  } else {
    append_to_terminal(out, character);
  }
}

static void append_to_html(GString *out, gunichar character) {
  static const char *const entities[] = {
      ['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;", ['"'] = "&quot;", ['\''] = "&#39;"};
  if (character < G_N_ELEMENTS(entities) && entities[character]) {
    g_string_append(out, entities[character]);
  } else if (character == '\t' || character == '\n' || character == '\r') {
    g_string_append_c(out, (char)character);
  } else {
    append_to_terminal(out, character);
  }
}

static void append_to_json(GString *out, gunichar character) {
  if (character == '"' || character == '\\' || character == '\n') {
    g_string_append_c(out, '\\');
    g_string_append_c(out, character == '\n' ? 'n' : (char)character);
  } else if (character < ' ' || character == '<' || (character >= 0x7F && character < 0xA0)) {
    g_string_append_printf(out, "\\u%04x", character);
  } else {
    g_string_append_unichar(out, character);
  }
}

void append_terminal_text(GString *out, const char *text) {
  append_escaped(out, text, append_to_terminal);
}

void append_terminal_lines(GString *out, const char *text) {
  append_escaped(out, text, append_to_terminal_lines);
}

void append_html_text(GString *out, const char *text) {
  append_escaped(out, text, append_to_html);
}

void append_json_string(GString *out, const char *text) {
  g_string_append_c(out, '"');
  append_escaped(out, text, append_to_json);
  g_string_append_c(out, '"');
}

static int append_chunk(const char *chunk, size_t size, void *out) {
  g_string_append_len(out, chunk, (gssize)size);
  return 0;
}

void append_json(GString *out, const json_t *value, size_t flags) {
  json_dump_callback(value, append_chunk, out, flags | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
}

void append_integer(GString *out, int64_t value) {
  char digits[24];
  char *start = digits + sizeof digits;
  uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
  do {
    *--start = (char)('0' + rest % 10);
    rest /= 10;
  } while (rest);
  if (value < 0) *--start = '-';
  append_plain(out, start, digits + sizeof digits - start);
}

json_t *json_text(const char *text) {
  g_autofree char *valid = g_utf8_make_valid(text ? text : "", -1);
  return json_string_nocheck(valid);
}

// A runner looks for "::" after a line's leading white space, and for "##[" anywhere.
void defuse_workflow_commands(GString *text) {
  g_autoptr(GString) safe = g_string_sized_new(text->len);
  const char *copied = text->str;
  bool starts_line = true;
  for (const char *at = text->str; *at; at = g_utf8_next_char(at)) {
    if ((*at == ':' && starts_line && at[1] == ':') || (*at == '#' && strncmp(at, "##[", 3) == 0)) {
      g_string_append_len(safe, copied, at - copied);
      g_string_append(safe, "\uFFFD");
      copied = at + 1;
    }
    starts_line = *at == '\n' || (starts_line && g_unichar_isspace(g_utf8_get_char(at)));
  }
  if (copied == text->str) return;
  g_string_append(safe, copied);
  g_string_assign(text, safe->str);
}
