#include "report/hidden_text.h"

#include <glib.h>
#include <string.h>

typedef struct {
  const char *suffixes, *comment;
  bool like_c;  // it has block comments, strings of several lines, and ' is for one character
} Syntax;

static const Syntax *syntax_of(const char *path) {
  static const Syntax ALL[] = {
      {".py .jl ", "#", false}, {".f .f90 .f95 .f03 .f08 .cuf ", "!", false}, {NULL, "//", true}};
  const char *dot = strrchr(path, '.');
  g_autofree char *suffix = g_ascii_strdown(dot ? dot : "?", -1);
  g_autofree char *word = g_strconcat(suffix, " ", NULL);
  const Syntax *syntax = ALL;
  while (syntax->suffixes && !strstr(syntax->suffixes, word)) syntax++;
  return syntax;
}

// Returns what follows the `end`.
static char *hide_until(char *at, const char *end, bool escapes, bool one_line) {
  for (; *at && !g_str_has_prefix(at, end); at++) {
    if (*at == '\n' && one_line) return at;
    if (escapes && g_str_has_prefix(at, "\\\r\n")) *at++ = '*', *at = '\\';
    if (escapes && *at == '\\' && at[1]) *at++ = '*';
    if (*at != '\n') *at = '*';
  }
  return *at ? at + strlen(end) : at;
}

static char *hide_script_literal(char *at) {
  char quote[] = {*at, *at, *at, 0};
  if (!g_str_has_prefix(at, quote)) quote[1] = 0;
  return hide_until(at + strlen(quote), quote, true, !quote[1]);
}

// Also a raw string of C++, Rust or Go. A lone ' is a lifetime, or stands between digits.
static char *hide_c_literal(char *at, const char *start) {
  enum { LONGEST_MARK = 16 };
  if (*at == '`') return hide_until(at + 1, "`", false, false);
  if (*at == '\'')
    return at[1] && (at[1] == '\\' || at[2] == '\'') ? hide_until(at + 1, "'", true, true) : at + 1;
  int mark = (int)strcspn(at + 1, "( \r\n"), hashes = 0;
  while (at - hashes > start && at[-hashes - 1] == '#') hashes++;
  char before = at - hashes > start ? at[-hashes - 1] : ' ';
  g_autofree char *end = NULL;
  if (before == 'R' && mark <= LONGEST_MARK && at[1 + mark] == '(')
    end = g_strdup_printf(")%.*s\"", mark, at + 1);
  else if (before == 'r')
    end = g_strdup_printf("\"%.*s", hashes, at - hashes);
  char *after = hide_until(at + 1, end ? end : "\"", !end, false);
  if (end && before == 'R' && after[-1] == '"') memset(after - strlen(end), '*', strlen(end) - 1);
  return after;
}

static char *hide_block_comment(char *at) {
  char *close = strstr(at + 2, "*/");
  if (close && g_strstr_len(at, close - at, "gpu-ok")) return close + 2;
  return hide_until(at + 2, "*/", false, false);
}

void source_hide_text(char *text, size_t size, const char *path) {
  const Syntax *syntax = syntax_of(path);
  for (char *nul = text; (nul = memchr(nul, 0, size - (size_t)(nul - text)));) *nul = ' ';
  for (char *at = text; *at;) {
    if (g_str_has_prefix(at, syntax->comment)) {
      size_t length = strcspn(at, "\n");
      if (!g_strstr_len(at, (gssize)length, "gpu-ok")) memset(at, ' ', length);
      at += length;
    } else if (syntax->like_c && g_str_has_prefix(at, "/*")) {
      at = hide_block_comment(at);
    } else if (*at == '"' || *at == '\'' || (syntax->like_c && *at == '`')) {
      at = syntax->like_c ? hide_c_literal(at, text) : hide_script_literal(at);
    } else {
      at++;
    }
  }
}

// Stars are hidden text where quotes, a comment's slashes or the line's ends are on both sides.
bool hidden_line_matches(const char *hidden, const char *line) {
  g_autofree char *text = g_strstrip(g_utf8_make_valid(hidden, -1));
  g_autofree char *subject = g_utf8_make_valid(line, -1);
  g_autoptr(GString) pattern = g_string_new("^\\s*");
  for (const char *at = text, *next; *at; at = next) {
    next = *at == '*' ? at + strspn(at, "*") : g_utf8_next_char(at);
    if (*at == '*' && (at == text || strchr("\"'`/", at[-1])) && strchr("\"'`/", *next)) {
      g_string_append(pattern, ".*?");
    } else if (!g_ascii_isspace(*at)) {
      g_autofree char *plain = g_regex_escape_string(at, (int)(next - at));
      g_string_append_printf(pattern, "%s\\s*+", plain);
    }
  }
  g_string_append(pattern, "((#|//|!(?!=)).*)?$");
  // A line that is too long for a pattern matches nothing.
  g_autoptr(GRegex) regex = g_regex_new(pattern->str, 0, 0, NULL);
  return regex && g_regex_match(regex, subject, 0, NULL);
}
