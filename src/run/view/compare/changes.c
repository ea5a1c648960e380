// Rows are paired in passes, from the closest likeness to the loosest, so that a line is still
// itself after it has moved or been edited.
#include <math.h>

#include "run/view/compare/compare.h"

typedef struct {
  bool path, text, line;
} Likeness;

static const Likeness PASSES[] = {
    {.path = true, .text = true, .line = true},
    {.path = true, .text = true},  // moved
    {.text = true},                // in another file or folder
    {.path = true, .line = true},  // edited
};

// NULL if the pass goes by a text that the row lacks.
static char *key_of(const Share *share, Likeness by) {
  if (!by.line && !*share->text) return NULL;
  return g_strdup_printf("%p %p %p %d", (void *)share->name, by.path ? (void *)share->path : NULL,
                         by.text ? (void *)share->text : NULL, by.line ? share->line : 0);
}

static int by_line(const void *a, const void *b) {
  return (*(const Share *const *)a)->line - (*(const Share *const *)b)->line;
}

// In this order, lines with one text keep theirs.
static GPtrArray *in_line_order(const GArray *shares) {
  GPtrArray *rows = g_ptr_array_new();
  for (guint i = 0; i < shares->len; i++) g_ptr_array_add(rows, &g_array_index(shares, Share, i));
  g_ptr_array_sort(rows, by_line);
  return rows;
}

static void add_change(GArray *changes, const Share *old, const Share *new) {
  Change change = {old, new, new ?: old, (new ? new->us : 0) - (old ? old->us : 0)};
  g_array_append_val(changes, change);
}

// Paired rows become NULL in their lists.
static void pair(GPtrArray *old, GPtrArray *new, Likeness by, GArray *changes) {
  g_autoptr(GHashTable) waiting =
      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_queue_free);
  for (guint i = 0; i < old->len; i++) {
    g_autofree char *key = old->pdata[i] ? key_of(old->pdata[i], by) : NULL;
    if (!key) continue;
    GQueue *alike = g_hash_table_lookup(waiting, key);
    if (!alike) g_hash_table_insert(waiting, g_steal_pointer(&key), alike = g_queue_new());
    g_queue_push_tail(alike, &old->pdata[i]);
  }
  for (guint i = 0; i < new->len; i++) {
    g_autofree char *key = new->pdata[i] ? key_of(new->pdata[i], by) : NULL;
    GQueue *alike = key ? g_hash_table_lookup(waiting, key) : NULL;
    void **match = alike ? g_queue_pop_head(alike) : NULL;
    if (match) add_change(changes, g_steal_pointer(match), g_steal_pointer(&new->pdata[i]));
  }
}

static int largest_first(const void *a, const void *b) {
  double first = fabs(((const Change *)a)->us), second = fabs(((const Change *)b)->us);
  return (first < second) - (first > second);
}

GArray *changes_between(const SavedRun *old, const SavedRun *new, Breakdown breakdown) {
  if (!old->shares[breakdown] || !new->shares[breakdown]) return NULL;
  GArray *changes = g_array_new(FALSE, FALSE, sizeof(Change));
  g_autoptr(GPtrArray) before = in_line_order(old->shares[breakdown]);
  g_autoptr(GPtrArray) after = in_line_order(new->shares[breakdown]);
  for (size_t i = 0; i < G_N_ELEMENTS(PASSES); i++) pair(before, after, PASSES[i], changes);
  for (guint i = 0; i < before->len; i++)
    if (before->pdata[i]) add_change(changes, before->pdata[i], NULL);
  for (guint i = 0; i < after->len; i++)
    if (after->pdata[i]) add_change(changes, NULL, after->pdata[i]);
  g_array_sort(changes, largest_first);
  return changes;
}
