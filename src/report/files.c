#include "report/files.h"

#include <linux/limits.h>
#include <string.h>
#include <unistd.h>

#include "base/save.h"
#include "report/error.h"
#include "report/hidden_text.h"
#include "report/source_text.h"

const char *path_below(const char *folder, const char *path) {
  size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
  if (strncmp(folder, path, length) != 0) return NULL;
  if (path[length] == '/') return path + length + 1;
  return path[length] ? NULL : "";
}

const char *working_directory(void) {
  // Unlike g_get_current_dir(), getcwd() resolves symlinks, as the findings' paths do.
  static char folder[PATH_MAX];
  if (!*folder && !getcwd(folder, sizeof folder)) return "/";
  return folder;
}

const char *path_from(const char *folder, const char *path) {
  const char *below = path ? path_below(folder ? folder : working_directory(), path) : NULL;
  return below && *below ? below : path;
}

const char *path_shorten(const char *path) {
  return path_from(NULL, path);
}

GBytes *file_read(const char *path, GError **error) {
  char *text = NULL;
  gsize size = 0;
  g_autoptr(GError) cause = NULL;
  if (g_file_get_contents(path, &text, &size, &cause)) return g_bytes_new_take(text, size);
  // GLib's message names the file in its own way, and ends with the cause.
  const char *colon = strrchr(cause->message, ':');
  error_set(error, "cannot read %s: %s", path_shorten(path), colon ? colon + 2 : cause->message);
  return NULL;
}

size_t bom_size(const char *text, size_t size) {
  return size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

// Jansson calls a number, word or character that the end of the file splits invalid.
static bool is_cut_off(const json_error_t *problem, const char *text, size_t size) {
  enum json_error_code code = json_error_code(problem);
  if (code == json_error_premature_end_of_input) return true;
  size_t read = problem->position;
  if (code == json_error_invalid_utf8)
    return read < size && g_utf8_get_char_validated(text + read, size - read) == (gunichar)-2;
  size_t start = 0;
  while (start < size && g_ascii_isspace(text[start])) start++;
  return code == json_error_invalid_syntax && read == size && start < size &&
         strchr("[{", text[start]) && !strchr("]}", text[size - 1]);
}

json_t *json_parse_file_text(const char *path, GBytes *content, GError **error) {
  gsize size = 0;
  const char *text = g_bytes_get_data(content, &size);
  size_t bom = bom_size(text, size);
  json_error_t problem;
  json_t *document = json_loadb(text ? text + bom : "", size - bom, JSON_ALLOW_NUL, &problem);
  if (document) return document;
  const char *refusal = text_refusal(text, MIN(size, 2));
  if (refusal) {
    error_set(error, "%s: %s", path_shorten(path), refusal);
    return NULL;
  }
  bool cut_off = is_cut_off(&problem, text ? text + bom : "", size - bom);
  error_set(error, "%s:%d:%d: %s: %s", path_shorten(path), problem.line, problem.column,
            cut_off ? "the file is cut off" : "not valid JSON", problem.text);
  return NULL;
}

json_t *file_read_json(const char *path, GError **error) {
  g_autoptr(GBytes) content = file_read(path, error);
  return content ? json_parse_file_text(path, content, error) : NULL;
}

bool file_write(const char *path, const char *text, size_t size, GError **error) {
  int cause = save_bytes(path, text, size, (SaveOptions){0});
  return !cause ||
         error_set(error, "cannot write %s: %s", path_shorten(path), save_strerror(cause));
}

bool files_check_outputs(const NamedFile *outputs, size_t output_count, const NamedFile *inputs,
                         size_t input_count, GError **error) {
  OutputsError problem;
  return outputs_check(outputs, output_count, inputs, input_count, &problem) ||
         error_set(error, "%s", problem.message);
}

GPtrArray *text_lines(const char *text, size_t size) {
  GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
  for (size_t start = bom_size(text, size); start < size;) {
    const char *newline = memchr(text + start, '\n', size - start);
    size_t length = newline ? (size_t)(newline - text) - start : size - start;
    bool has_return = length > 0 && text[start + length - 1] == '\r';
    g_ptr_array_add(lines, g_strndup(text + start, length - has_return));
    start += length + 1;
  }
  return lines;
}

GPtrArray *source_lines(GBytes *content) {
  g_autoptr(GBytes) decoded =
      source_decode(g_bytes_get_data(content, NULL), g_bytes_get_size(content), NULL);
  if (decoded) content = decoded;
  return text_lines(g_bytes_get_data(content, NULL), g_bytes_get_size(content));
}

static GHashTable *pinned;         // path → GBytes
static GHashTable *pinned_hidden;  // those of its paths

static GBytes *read_regular(const char *path) {
  return g_file_test(path, G_FILE_TEST_IS_REGULAR) ? file_read(path, NULL) : NULL;
}

bool source_is_pinned(const char *path) {
  return pinned && g_hash_table_contains(pinned, path);
}

void source_pin(const char *path, GBytes *text, bool hidden) {
  if (!pinned) {
    pinned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    pinned_hidden = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  }
  if (hidden) g_hash_table_add(pinned_hidden, g_strdup(path));
  g_hash_table_insert(pinned, g_strdup(path), g_bytes_ref(text));
}

GBytes *source_read(const char *path) {
  return source_is_pinned(path) ? g_bytes_ref(g_hash_table_lookup(pinned, path))
                                : read_regular(path);
}

bool source_has_changed(const char *path) {
  g_autoptr(GBytes) now = source_is_pinned(path) ? read_regular(path) : NULL;
  return now && !g_bytes_equal(now, g_hash_table_lookup(pinned, path));
}

GPtrArray *file_lines(const char *path) {
  g_autoptr(GBytes) content = source_read(path);
  return content ? source_lines(content) : text_lines("", 0);
}

void report_load_sources(Report *report) {
  g_autoptr(GHashTable) files =
      g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
  for (guint i = 0; i < report->findings->len; i++) {
    Finding *finding = report->findings->pdata[i];
    if (finding->source || !finding->path || finding->line < 1) continue;
    GPtrArray *lines = g_hash_table_lookup(files, finding->path);
    if (!lines) g_hash_table_insert(files, finding->path, lines = file_lines(finding->path));
    if ((guint)finding->line <= lines->len) {
      finding->source = g_strdup(lines->pdata[finding->line - 1]);
      if (!pinned || !g_hash_table_contains(pinned_hidden, finding->path)) continue;
      if (!finding->extra) finding->extra = json_object();
      json_object_set_new(finding->extra, SOURCE_HIDDEN_FIELD, json_true());
    }
  }
}
