// The lines of the files that frames name, each read once.
#include "report/files.h"
#include "report/hidden_text.h"
#include "run/symbols/stacks.h"

static GHashTable *shown, *hidden;  // interned path → GPtrArray of lines

static GPtrArray *keep_lines(GHashTable **files, const char *path, const char *text, size_t size) {
  if (!*files) *files = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
  GPtrArray *lines = text_lines(text, size);
  g_hash_table_insert(*files, (char *)path, lines);
  return lines;
}

// `syntax` is a path whose suffix says how to hide text, or NULL.
static const char *line_in(GHashTable **files, const char *path, const char *syntax, int line) {
  GPtrArray *lines = *files ? g_hash_table_lookup(*files, path) : NULL;
  if (!lines) {
    g_autoptr(GBytes) bytes = source_read(path);
    g_autoptr(GString) text = g_string_new("");
    if (bytes)
      g_string_append_len(text, g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes));
    if (syntax) source_hide_text(text->str, text->len, syntax);
    lines = keep_lines(files, path, text->str, text->len);
  }
  return line > 0 && (guint)line <= lines->len ? lines->pdata[line - 1] : NULL;
}

const char *source_line(const char *path, int line) {
  return line_in(&shown, path, NULL, line);
}

const char *source_code(const Frame *frame, int line) {
  return line_in(&hidden, frame->path, frame->python ? ".py" : frame->path, line);
}

void source_replace(const char *path, GBytes *text) {
  source_pin(path, text, true);
  if (shown) g_hash_table_remove(shown, path);
  keep_lines(&hidden, path, g_bytes_get_data(text, NULL), g_bytes_get_size(text));
}
