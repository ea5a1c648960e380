#include "workspace/notebook.h"

#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "report/error.h"
#include "report/escape.h"
#include "report/files.h"
#include "workspace/ipython.h"
#include "workspace/python_json.h"

bool path_is_notebook(const char *path) {
  const char *suffix = strrchr(path, '.');
  return suffix && g_ascii_strcasecmp(suffix, ".ipynb") == 0;
}

// The format allows one string, or a list of strings to join. NULL for anything else.
static GString *source_of(const json_t *cell) {
  const json_t *source = json_object_get(cell, "source");
  g_autoptr(GString) text = g_string_new("");
  bool is_list = json_is_array(source);
  for (size_t i = 0; i < (is_list ? json_array_size(source) : 1); i++) {
    const json_t *part = is_list ? json_array_get(source, i) : source;
    if (!json_is_string(part)) return NULL;
    g_string_append_len(text, json_string_value(part), (gssize)json_string_length(part));
  }
  for (size_t i = 0; i < text->len; i++) {
    if (!text->str[i]) text->str[i] = ' ';
  }
  return g_steal_pointer(&text);
}

static bool is_in_python(json_t *document) {
  const char *language = "python";
  json_unpack(document, "{s{s{ss}}}", "metadata", "kernelspec", "language", &language);
  json_unpack(document, "{s{s{ss}}}", "metadata", "language_info", "name", &language);
  return g_ascii_strncasecmp(language, "python", strlen("python")) == 0;
}

// An array with each cell's code, or null for another kind of cell.
static json_t *sources_of(const char *path, GBytes *content, GError **error) {
  json_auto_t *document = json_parse_file_text(path, content, NULL);
  g_autoptr(GBytes) standard = document ? NULL : python_json_to_standard(content);
  if (standard) document = json_parse_file_text(path, standard, error);
  if (!document) return NULL;
  const json_t *cells = json_object_get(document, "cells");
  if (!json_is_array(cells)) {
    error_set(error, "%s: not a notebook of format 4: it has no list of cells", path_shorten(path));
    return NULL;
  }
  json_t *sources = json_array();
  size_t count = is_in_python(document) ? json_array_size(cells) : 0;
  for (size_t i = 0; i < count; i++) {
    const json_t *cell = json_array_get(cells, i);
    const char *type = json_string_value(json_object_get(cell, "cell_type"));
    bool is_code = type && g_ascii_strcasecmp(type, "code") == 0;
    g_autoptr(GString) source = is_code ? source_of(cell) : NULL;
    if (!type || (is_code && !source)) {
      error_set(error, "%s: cell %zu is damaged: it has no %s", path_shorten(path), i + 1,
                type ? "source text" : "cell_type");
      json_decref(sources);
      return NULL;
    }
    json_array_append_new(sources, source ? json_text(source->str) : json_null());
  }
  return sources;
}

static Notebook *join_cells(const json_t *sources) {
  if (!sources) return NULL;
  Notebook *notebook = g_new(Notebook, 1);
  notebook->cells = g_array_new(FALSE, FALSE, sizeof(NotebookCell));
  notebook->lines = g_ptr_array_new_with_free_func(g_free);
  GString *code = g_string_new("");
  for (size_t i = 0; i < json_array_size(sources); i++) {
    const char *source = json_string_value(json_array_get(sources, i));
    if (!source) continue;
    GPtrArray *lines = text_lines(source, strlen(source));
    if (ipython_is_indented(lines)) {
      g_string_append(code, "if 1:\n");
      g_ptr_array_add(notebook->lines, g_strdup(""));
    }
    NotebookCell start = {(int)i + 1, (int)notebook->lines->len + 1};
    g_array_append_val(notebook->cells, start);
    ipython_append_cell(code, lines);
    g_ptr_array_extend_and_steal(notebook->lines, lines);
  }
  notebook->code = g_string_free_to_bytes(code);
  return notebook;
}

Notebook *notebook_parse(const char *path, GBytes *content, GError **error) {
  json_auto_t *sources = sources_of(path, content, error);
  return join_cells(sources);
}

// A cached copy is a checksum, then the sources as JSON. The checksum also covers the version and
// the notebook's stamp, so one comparison finds a copy that is old, stale or damaged.
static char *checksum_of(const struct stat *status, const char *json) {
  g_autofree char *all = g_strdup_printf(
      "%s %ju %jd %jd.%ld %s", GG_VERSION, (uintmax_t)status->st_ino, (intmax_t)status->st_size,
      (intmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec, json);
  return g_compute_checksum_for_string(G_CHECKSUM_MD5, all, -1);
}

static json_t *load_copy(const char *copy, const struct stat *status) {
  g_autoptr(GBytes) content = file_read(copy, NULL);
  const char *text = content ? g_bytes_get_data(content, NULL) : "";
  const char *json = strchr(text, '[');
  g_autofree char *checksum = json ? checksum_of(status, json) : NULL;
  return checksum && g_str_has_prefix(text, checksum) ? json_loads(json, 0, NULL) : NULL;
}

static void save_copy(const char *copy, const struct stat *status, const json_t *sources) {
  // A file that was changed just now could change again within one tick of its clock.
  if (status->st_ctim.tv_sec + 2 > time(NULL)) return;
  g_autoptr(GString) text = g_string_new("");
  append_json(text, sources, JSON_COMPACT);
  g_autofree char *checksum = checksum_of(status, text->str);
  g_string_prepend(text, checksum);
  g_autofree char *folder = g_path_get_dirname(copy);
  if (g_mkdir_with_parents(folder, 0700) == 0) file_write(copy, text->str, text->len, NULL);
}

Notebook *notebook_read(const char *path, const char *cache_folder, GError **error) {
  struct stat status;
  g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_MD5, path, -1);
  g_autofree char *copy = cache_folder && stat(path, &status) == 0
                              ? g_build_filename(cache_folder, "notebooks", name, NULL)
                              : NULL;
  json_auto_t *sources = copy ? load_copy(copy, &status) : NULL;
  if (!sources) {
    g_autoptr(GBytes) content = file_read(path, error);
    sources = content ? sources_of(path, content, error) : NULL;
    if (sources && copy) save_copy(copy, &status, sources);
  }
  return join_cells(sources);
}

void notebook_free(Notebook *notebook) {
  g_bytes_unref(notebook->code);
  g_ptr_array_unref(notebook->lines);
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

int notebook_lines_before(const Notebook *notebook, int number) {
  for (guint i = 0; i < notebook->cells->len; i++) {
    const NotebookCell *cell = &g_array_index(notebook->cells, NotebookCell, i);
    if (cell->number == number) return cell->first_line - 1;
  }
  return 0;
}
