#include "fix/evidence.h"

#include <stdlib.h>

#include "fix/fix.h"

struct Evidence {
  GHashTable *files;  // a path to an array of ValueFacts, by position
};

Evidence *evidence_new(void) {
  Evidence *evidence = g_new(Evidence, 1);
  evidence->files =
      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
  return evidence;
}

void evidence_free(Evidence *evidence) {
  g_hash_table_unref(evidence->files);
  g_free(evidence);
}

static int compare_spans(const void *left, const void *right) {
  const ValueFacts *a = left, *b = right;
  return a->start != b->start ? (a->start > b->start) - (a->start < b->start)
                              : (a->end > b->end) - (a->end < b->end);
}

// A loop's body may be evaluated more than once, and a proof must hold each time.
static void merge_repeats(GArray *values) {
  ValueFacts *all = (ValueFacts *)values->data;
  guint kept = 0;
  for (guint i = 0; i < values->len; i++) {
    if (!kept || compare_spans(&all[kept - 1], &all[i]) != 0) {
      all[kept++] = all[i];
      continue;
    }
    ValueFacts *first = &all[kept - 1];
    first->is_proved &= all[i].is_proved && all[i].holds == first->holds &&
                        all[i].is_container == first->is_container;
  }
  g_array_set_size(values, kept);
}

void evidence_gather(CheckAnalysis *analysis, Report *report, void *evidence) {
  g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; i < report->findings->len; i++) {
    const Finding *finding = report->findings->pdata[i];
    if (!finding_is_fixable(finding) || !g_hash_table_add(seen, finding->path)) continue;
    GArray *values = query_values(analysis, finding->path, 1, G_MAXINT);
    g_array_sort(values, compare_spans);
    merge_repeats(values);
    g_hash_table_insert(((Evidence *)evidence)->files, g_strdup(finding->path), values);
  }
}

const ValueFacts *evidence_find(const Evidence *evidence, const char *path, size_t start,
                                size_t end) {
  const GArray *values = g_hash_table_lookup(evidence->files, path);
  ValueFacts key = {.start = (uint32_t)start, .end = (uint32_t)end};
  if (!values || !values->len) return NULL;
  return bsearch(&key, values->data, values->len, sizeof key, compare_spans);
}
