#include "syntax/edit.h"

static void edit_clear(void *edit) {
  g_free(((Edit *)edit)->text);
}

GArray *edits_new(void) {
  GArray *edits = g_array_new(FALSE, FALSE, sizeof(Edit));
  g_array_set_clear_func(edits, edit_clear);
  return edits;
}

void edits_add(GArray *edits, size_t start, size_t end, const char *text) {
  Edit edit = {start, end, g_strdup(text)};
  g_array_append_val(edits, edit);
}

void edits_replace_node(GArray *edits, TSNode node, const char *text) {
  edits_add(edits, ts_node_start_byte(node), ts_node_end_byte(node), text);
}

// An insertion goes before a replacement that starts at the same place.
static int compare_edits(const void *left, const void *right) {
  const Edit *a = left;
  const Edit *b = right;
  if (a->start != b->start) return a->start < b->start ? -1 : 1;
  return (a->end > a->start) - (b->end > b->start);
}

GString *edits_apply(GArray *edits, Text source) {
  g_array_sort(edits, compare_edits);  // stable
  GString *result = g_string_sized_new(source.size);
  size_t copied = 0;
  for (guint i = 0; i < edits->len; i++) {
    const Edit *edit = &g_array_index(edits, Edit, i);
    if (edit->start < copied) continue;
    g_string_append_len(result, source.start + copied, (gssize)(edit->start - copied));
    g_string_append(result, edit->text);
    copied = edit->end;
  }
  return g_string_append_len(result, source.start + copied, (gssize)(source.size - copied));
}

size_t lines_offset(const GArray *lines, guint index) {
  return (size_t)(g_array_index(lines, Text, index).start - g_array_index(lines, Text, 0).start);
}

guint lines_find(const GArray *lines, size_t offset) {
  guint index = 0;
  for (guint step = 1U << 30; step; step /= 2) {
    if (index + step < lines->len && lines_offset(lines, index + step) <= offset) index += step;
  }
  return index;
}

Text text_of_bytes(GBytes *content) {
  return (Text){g_bytes_get_data(content, NULL), g_bytes_get_size(content)};
}
