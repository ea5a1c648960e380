#include "report/source_text.h"

#include <string.h>

// Python's names that iconv spells otherwise. Its Shift_JIS would turn \ into ¥.
static const struct {
  const char *python, *iconv;
} ENCODINGS[] = {
    {"latin", "LATIN1"},        {"latin-1", "LATIN1"},      {"iso-latin-1", "LATIN1"},
    {"latin-1-unix", "LATIN1"}, {"latin-1-dos", "LATIN1"},  {"latin-2", "LATIN2"},
    {"latin-9", "LATIN9"},      {"shift-jis", "CP932"},     {"shiftjis", "CP932"},
    {"sjis", "CP932"},          {"mac-roman", "MACINTOSH"}, {"macroman", "MACINTOSH"},
};

static size_t first_line_size(const char *text, size_t size) {
  const char *newline = size ? memchr(text, '\n', size) : NULL;
  return newline ? (size_t)(newline - text) + 1 : size;
}

bool source_has_python_shebang(const char *text, size_t size) {
  if (size < 2 || memcmp(text, "#!", 2) != 0) return false;
  g_autofree char *line = g_strndup(text, first_line_size(text, size));
  return g_regex_match_simple("[/ ](python[\\d.]*t?|pypy\\d*|uv run)(\\s|$)", line, G_REGEX_RAW, 0);
}

static size_t count_byte(const char *text, size_t size, char byte) {
  size_t count = 0;
  for (const char *at = text; (at = memchr(at, byte, size - (at - text))); at++) count++;
  return count;
}

const char *text_refusal(const char *text, size_t size) {
  if (size < 2) return NULL;
  if (!text[0] != !text[1] || (size >= 4 && memcmp(text, "\0\0\xFE\xFF", 4) == 0) ||
      memcmp(text, "\xFF\xFE", 2) == 0 || memcmp(text, "\xFE\xFF", 2) == 0) {
    return "it is UTF-16 or UTF-32: save it as UTF-8";
  }
  size_t returns = count_byte(text, size, '\r');
  return returns && returns > 2 * count_byte(text, size, '\n')
             ? "its lines end in CR alone: save it with LF or CRLF"
             : NULL;
}

// As the language reference defines it. NULL for none, or for UTF-8.
static char *declared_encoding(const char *text, size_t size) {
  size_t head = first_line_size(text, size);
  head += first_line_size(text + head, size - head);
  g_autofree char *lines = g_strndup(text, head);
  g_auto(GStrv) parts = g_regex_split_simple(
      "\\A(?:[ \\t\\f]*(?:#.*)?\\r?\\n)??[ \\t\\f]*#.*?coding[:=][ \\t]*([-\\w.]+)", lines,
      G_REGEX_RAW, 0);
  if (!parts[0] || !parts[1]) return NULL;
  g_autofree char *name = g_strdelimit(g_ascii_strdown(parts[1], -1), "_", '-');
  for (size_t i = 0; i < G_N_ELEMENTS(ENCODINGS); i++) {
    if (g_str_equal(name, ENCODINGS[i].python)) return g_strdup(ENCODINGS[i].iconv);
  }
  bool is_utf8 = g_str_has_prefix(name, "utf-8") || g_str_equal(name, "utf8");
  return is_utf8 ? NULL : g_steal_pointer(&name);
}

static char *encoding_to_convert(const char *text, size_t size) {
  return !size || g_utf8_validate_len(text, size, NULL) ? NULL : declared_encoding(text, size);
}

static GBytes *convert(const char *text, size_t size, const char *to, const char *from) {
  gsize written = 0;
  char *converted = g_convert(text, (gssize)size, to, from, NULL, &written, NULL);
  return converted ? g_bytes_new_take(converted, written) : NULL;
}

GBytes *source_decode(const char *text, size_t size, const char **refusal) {
  g_autofree char *encoding = encoding_to_convert(text, size);
  GBytes *decoded = encoding ? convert(text, size, "UTF-8", encoding) : NULL;
  if (encoding && !decoded && refusal) {
    *refusal = "it is not in the encoding that its coding line names, or that is an unknown one";
  }
  return decoded;
}

GBytes *source_encode_like(GBytes *original, const char *text, size_t size) {
  g_autofree char *encoding =
      encoding_to_convert(g_bytes_get_data(original, NULL), g_bytes_get_size(original));
  return encoding ? convert(text, size, encoding, "UTF-8") : g_bytes_new(text, size);
}

char *text_normalize(const char *text) {
  if (g_str_is_ascii(text)) return g_strdup(text);
  g_autofree char *valid = g_utf8_make_valid(text, -1);
  return g_utf8_normalize(valid, -1, G_NORMALIZE_NFKC);
}
