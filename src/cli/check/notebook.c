#include "cli/check/notebook.h"

#include <string.h>

#include "report/error.h"
#include "report/files.h"

// Magics that run the Python after them.
static const char *const PYTHON_MAGICS[] = {"time", "timeit", "prun", "capture", NULL};

bool path_is_notebook(const char *path) {
  const char *suffix = strrchr(path, '.');
  return suffix && g_ascii_strcasecmp(suffix, ".ipynb") == 0;
}

static bool runs_python(const char *magic) {
  g_autofree char *name = g_strndup(magic, strcspn(magic, " \t"));
  return g_strv_contains(PYTHON_MAGICS, name);
}

// `%magic`, `!command`, either after `x =`, or a request for help.
static bool is_ipython(const char *code) {
  static GRegex *pattern;
  if (!pattern) {
    pattern = g_regex_new("^([\\w, ]+=\\s*)?(%%?[A-Za-z]|![^=])|^\\?|^[\\w.]+\\?\\??\\s*$",
                          G_REGEX_RAW, 0, NULL);
  }
  return strpbrk(code, "%!?") && g_regex_match(pattern, code, 0, NULL);
}

static void append_line(GString *out, const char *line) {
  const char *code = line + strspn(line, " \t");
  g_string_append_len(out, line, code - line);
  const char *rest = code + strcspn(code, " ");
  if (!is_ipython(code)) {
    g_string_append(out, code);
  } else if (*code == '%' && runs_python(code + 1) && *rest && rest[1] && rest[1] != '-') {
    // `%time x` becomes `if 1: x`, which keeps the columns.
    g_string_append_printf(out, "%-*s%s", (int)(rest - code), "if 1:", rest);
  } else {
    g_string_append(out, "pass");
  }
}

// Returns the number of lines.
static int append_cell(GString *out, const GString *source) {
  g_autoptr(GPtrArray) lines = text_lines(source->str, source->len);
  const char *start = source->str + strspn(source->str, " \t\r\n");
  g_autofree char *first = g_strndup(start, strcspn(start, "\r\n"));
  bool is_python = !g_str_has_prefix(first, "%%") || runs_python(first + 2);
  bool in_command = false;  // continued by a backslash
  for (guint i = 0; i < lines->len; i++) {
    const char *line = lines->pdata[i];
    if (is_python && !in_command) append_line(out, line);
    in_command =
        (in_command || is_ipython(line + strspn(line, " \t"))) && g_str_has_suffix(line, "\\");
    g_string_append_c(out, '\n');
  }
  return (int)lines->len;
}

// The format allows one string, or a list of strings to join.
static GString *source_of(const json_t *cell) {
  const json_t *source = json_object_get(cell, "source");
  GString *text = g_string_new(json_string_value(source));
  for (size_t i = 0; i < json_array_size(source); i++) {
    const char *part = json_string_value(json_array_get(source, i));
    g_string_append(text, part ? part : "");
  }
  return text;
}

static bool is_in_python(json_t *document) {
  const char *language = "python";
  json_unpack(document, "{s{s{ss}}}", "metadata", "kernelspec", "language", &language);
  json_unpack(document, "{s{s{ss}}}", "metadata", "language_info", "name", &language);
  return g_ascii_strncasecmp(language, "python", strlen("python")) == 0;
}

Notebook *notebook_parse(const char *path, GBytes *content, GError **error) {
  json_auto_t *document = json_parse_file_text(path, content, error);
  if (!document) return NULL;
  const json_t *cells = json_object_get(document, "cells");
  if (!json_is_array(cells)) {
    error_set(error, "%s: not a notebook of format 4: it has no list of cells", path_shorten(path));
    return NULL;
  }
  Notebook *notebook = g_new(Notebook, 1);
  notebook->cells = g_array_new(FALSE, FALSE, sizeof(NotebookCell));
  GString *code = g_string_new("");
  size_t count = is_in_python(document) ? json_array_size(cells) : 0;
  int line = 1;
  for (size_t i = 0; i < count; i++) {
    const json_t *cell = json_array_get(cells, i);
    if (g_strcmp0(json_string_value(json_object_get(cell, "cell_type")), "code") != 0) continue;
    NotebookCell start = {(int)i + 1, line};
    g_array_append_val(notebook->cells, start);
    g_autoptr(GString) source = source_of(cell);
    line += append_cell(code, source);
  }
  notebook->code = g_string_free_to_bytes(code);
  return notebook;
}

void notebook_free(Notebook *notebook) {
  g_bytes_unref(notebook->code);
  g_array_unref(notebook->cells);
  g_free(notebook);
}

int notebook_locate(const Notebook *notebook, int *line) {
  for (guint i = notebook->cells->len; i-- > 0;) {
    const NotebookCell *cell = &g_array_index(notebook->cells, NotebookCell, i);
    if (cell->first_line > *line) continue;
    *line -= cell->first_line - 1;
    return cell->number;
  }
  return 0;
}
