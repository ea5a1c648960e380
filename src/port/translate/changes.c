#include "port/translate/translate.h"
#include "syntax/edit.h"

static void change_clear(void *change) {
  g_free(((Change *)change)->text);
}

GArray *changes_new(void) {
  GArray *changes = g_array_new(FALSE, FALSE, sizeof(Change));
  g_array_set_clear_func(changes, change_clear);
  return changes;
}

void changes_add(GArray *changes, Change change) {
  change.text = g_strdup(change.text);
  g_array_append_val(changes, change);
}

// At one place, insertions come first, and then the widest replacement.
static int compare_changes(const void *left, const void *right) {
  const Change *a = left, *b = right;
  if (a->start != b->start) return a->start < b->start ? -1 : 1;
  if ((a->end == a->start) != (b->end == b->start)) return a->end == a->start ? -1 : 1;
  if (a->end != b->end) return a->end > b->end ? -1 : 1;
  return (*b->text == '#') - (*a->text == '#');  // a new #include has to start its line
}

GString *changes_apply(GArray *changes, Text text) {
  g_array_sort(changes, compare_changes);
  g_autoptr(GArray) edits = edits_new();
  Change *all = (Change *)(void *)changes->data;
  unsigned kept = 0;
  for (unsigned i = 0; i < changes->len; i++) {
    // A name inside an argument that was left out is not a change.
    if (kept && all[i].start < all[kept - 1].end) continue;
    Change change = all[i];
    all[i] = all[kept];
    all[kept++] = change;
    edits_add(edits, change.start, change.end, change.text);
  }
  g_array_set_size(changes, kept);
  return edits_apply(edits, text);
}
