// Magics, shell escapes and requests for help count only at the start of a statement, so each cell
// is followed through its brackets and strings.
#include "workspace/ipython.h"

#include <string.h>

#define TARGETS "[\\w.,'\"\\[\\] ]+=\\s*"
#define MAGIC_OR_SHELL "^(" TARGETS ")?(%%?[A-Za-z]|![^=])"
#define HELP "^\\?|^[\\w.*]+\\?\\??\\s*$"
#define MAGIC_WITHOUT_SIGN "^(pip|conda|cd|ls|cat|mkdir|rm|run|matplotlib|load_ext) +[\\w.~/]"

// Magics that run the Python after them.
static const char *const PYTHON_MAGICS[] = {"time", "timeit", "prun", "capture", NULL};

// What the lines so far have left open.
typedef struct {
  int brackets;
  char quote[4];  // what will end the string, or empty
  bool backslash;
} Open;

static bool is_within_statement(const Open *open) {
  return open->brackets > 0 || *open->quote || open->backslash;
}

static void follow_line(Open *open, const char *at) {
  open->backslash = false;
  for (; *at && (*open->quote || *at != '#'); at++) {
    if (*at == '\\') {
      open->backslash = !at[1];
      at += !open->backslash;
    } else if (*open->quote) {
      if (!g_str_has_prefix(at, open->quote)) continue;
      at += strlen(open->quote) - 1;
      *open->quote = '\0';
    } else if (*at == '"' || *at == '\'') {
      size_t length = at[1] == *at && at[2] == *at ? 3 : 1;
      g_strlcpy(open->quote, at, length + 1);
      at += length - 1;
    } else if (strchr("([{", *at)) {
      open->brackets++;
    } else if (strchr(")]}", *at) && open->brackets) {
      open->brackets--;
    }
  }
  if (strlen(open->quote) == 1 && !open->backslash) *open->quote = '\0';
}

static const char *code_of(const char *line) {
  return line + strspn(line, " \t");
}

static const char *first_line_with_text(const GPtrArray *lines) {
  for (guint i = 0; i < lines->len; i++) {
    if (*code_of(lines->pdata[i])) return lines->pdata[i];
  }
  return "";
}

static bool runs_python(const char *magic) {
  g_autofree char *name = g_strndup(magic, strcspn(magic, " \t"));
  return g_strv_contains(PYTHON_MAGICS, name);
}

static bool is_python_cell(const GPtrArray *lines) {
  const char *first = code_of(first_line_with_text(lines));
  size_t signs = strspn(first, "%");
  return signs < 2 || runs_python(first + signs);
}

static bool is_ipython(const char *code) {
  static GRegex *pattern;
  if (!pattern)
    pattern = g_regex_new(MAGIC_OR_SHELL "|" HELP "|" MAGIC_WITHOUT_SIGN, G_REGEX_RAW, 0, NULL);
  return g_regex_match(pattern, code, 0, NULL);
}

// `%time x` becomes `if 1: x`, and `y = %time x` becomes `y =       x`. The rest becomes `pass`.
static void append_magic(GString *out, const char *line) {
  const char *code = code_of(line);
  const char *magic = code + strcspn(code, "%!");
  const char *rest = magic + strcspn(magic, " ");
  if (*magic == '%' && runs_python(magic + 1) && *code_of(rest) && *code_of(rest) != '-') {
    g_string_append_printf(out, "%.*s%-*s%s", (int)(magic - line), line, (int)(rest - magic),
                           magic == code ? "if 1:" : "", rest);
  } else {
    g_string_append_printf(out, "%.*spass", (int)(code - line), line);
  }
}

// Replaces all from `start` with a syntax error of one word, and keeps the number of lines.
static void cut_unfinished_statement(GString *out, size_t start) {
  size_t lines = 0;
  for (size_t at = start; at < out->len; at++) lines += out->str[at] == '\n';
  g_string_truncate(out, start + strspn(out->str + start, " \t"));
  g_string_append(out, "pass ?");
  while (lines--) g_string_append_c(out, '\n');
}

bool ipython_is_indented(const GPtrArray *lines) {
  const char *first = first_line_with_text(lines);
  return code_of(first) != first && *code_of(first) != '#' && is_python_cell(lines);
}

void ipython_append_cell(GString *out, const GPtrArray *lines) {
  bool is_python = is_python_cell(lines);
  bool in_command = false;  // continued by a backslash
  Open open = {0};
  size_t statement = out->len;
  for (guint i = 0; i < lines->len; i++) {
    const char *line = lines->pdata[i];
    size_t start = out->len;
    if (!is_within_statement(&open)) statement = start;
    bool is_command = in_command || (statement == start && is_ipython(code_of(line)));
    if (is_python && !is_command) g_string_append(out, line);
    if (is_python && is_command && !in_command) append_magic(out, line);
    follow_line(&open, out->str + start);
    in_command = is_command && !is_within_statement(&open) && g_str_has_suffix(line, "\\");
    g_string_append_c(out, '\n');
  }
  if (is_within_statement(&open)) cut_unfinished_statement(out, statement);
}
