#include "syntax/python_newer.h"

#include <glib.h>
#include <string.h>

char *python_skip_token(char *at, const char *end) {
  if (*at == '#') return at + MAX(strcspn(at, "\n"), 1);
  if (*at != '"' && *at != '\'') return at + 1;
  size_t quotes = at[1] == *at && at[2] == *at ? 3 : 1;
  char *c = at + quotes;
  while (c < end && strncmp(c, at, quotes) != 0 && (quotes == 3 || *c != '\n'))
    c += *c == '\\' ? 2 : 1;
  return c < end && *c != '\n' ? c + quotes : c;
}

static bool is_word_byte(char byte) {
  return g_ascii_isalnum(byte) || byte == '_' || byte & 0x80;
}

static char *skip_blanks(char *at) {
  return at + strspn(at, " \t");
}

// What follows `word` and its blanks, or NULL if the text doesn't start with it.
static char *after_word(char *at, const char *word) {
  size_t length = strlen(word);
  return strncmp(at, word, length) == 0 && !is_word_byte(at[length]) ? skip_blanks(at + length)
                                                                     : NULL;
}

static int depth_change(char byte) {
  return (byte == '(' || byte == '[' || byte == '{') - (byte == ')' || byte == ']' || byte == '}');
}

// `class A[T = int]` (3.13). Returns where the list ends.
static char *blank_type_defaults(char *at, const char *end) {
  bool in_default = false;
  for (int depth = 0; at < end;) {
    char *next = MIN(python_skip_token(at, end), (char *)end);
    depth += depth_change(*at);
    if (depth == 0) break;
    if (depth == 1 && (*at == '=' || *at == ',')) in_default = *at == '=';
    for (; at < next; at++) {
      if (in_default && *at != '\n') *at = ' ';
    }
  }
  return at;
}

static char *type_parameters_of(char *at) {
  static const char *const DEFINERS[] = {"class", "def", "type"};
  for (size_t i = 0; i < G_N_ELEMENTS(DEFINERS); i++) {
    char *name = after_word(at, DEFINERS[i]);
    if (!name || !is_word_byte(*name) || after_word(name, "in")) continue;
    while (is_word_byte(*name)) name++;
    return *skip_blanks(name) == '[' ? skip_blanks(name) : NULL;
  }
  return NULL;
}

// `lazy import a` (3.15). The keyword moves to the front, so that the indentation stays.
static void drop_lazy(char *at) {
  char *keyword = after_word(at, "lazy");
  if (!keyword || (!after_word(keyword, "import") && !after_word(keyword, "from"))) return;
  size_t length = strlen(*keyword == 'i' ? "import" : "from");
  memmove(at, keyword, length);
  memset(at + length, ' ', keyword - at);
}

// `{**a for a in b}` (3.15) becomes `{0:a for a in b}`.
static void pair_unpacked(char *open, const char *end) {
  enum { FURTHEST = 1000 };
  char *stars = open + 1 + strspn(open + 1, " \t\r\n");
  if (strncmp(stars, "**", 2) != 0) return;
  int depth = 1;
  for (char *at = stars; at < end && at - stars < FURTHEST; at = python_skip_token(at, end)) {
    depth += depth_change(*at);
    if (depth == 0 || (depth == 1 && *at == ',')) return;
    if (depth > 1 || is_word_byte(at[-1]) || !after_word(at, "for")) continue;
    stars[0] = '0';
    stars[1] = ':';
    return;
  }
}

bool python_hide_newer_syntax(char *text, size_t size) {
  g_autofree char *before = g_memdup2(text, size);
  const char *end = text + size;
  for (char *at = text; at < end; at = python_skip_token(at, end)) {
    if (*at == '{') pair_unpacked(at, end);
    if (!is_word_byte(*at) || (at > text && is_word_byte(at[-1]))) continue;
    drop_lazy(at);
    char *parameters = type_parameters_of(at);
    if (parameters) at = blank_type_defaults(parameters, end);
    if (at == end) break;
  }
  return size && memcmp(before, text, size) != 0;
}
