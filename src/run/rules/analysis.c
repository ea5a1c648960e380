#include "run/rules/analysis.h"

void name_counts_add(GArray *counts, const char *name, uint64_t count) {
  NameCount *all = (NameCount *)(void *)counts->data;
  for (guint i = 0; i < counts->len; i++) {
    if (all[i].name != name && !g_str_equal(all[i].name, name)) continue;
    all[i].count += count;
    return;
  }
  g_array_append_vals(counts, &(NameCount){g_intern_string(name), count}, 1);
}

uint64_t name_counts_get(const GArray *counts, const char *name) {
  for (guint i = 0; i < counts->len; i++) {
    const NameCount *one = &g_array_index(counts, NameCount, i);
    if (g_str_equal(one->name, name)) return one->count;
  }
  return 0;
}

static void stall_free(void *element) {
  Stall *stall = element;
  if (stall) g_array_unref(stall->in_regions);
  g_free(stall);
}

Analysis *analysis_new(Process *process) {
  Analysis *analysis = g_new(Analysis, 1);
  *analysis =
      (Analysis){process, g_ptr_array_new_with_free_func(stall_free), .report = report_new("run")};
  g_ptr_array_add(analysis->stalls, NULL);
  analysis->withdrawn = g_array_new(FALSE, FALSE, sizeof(NameCount));
  return analysis;
}

void analysis_free(Analysis *analysis) {
  g_ptr_array_unref(analysis->stalls);
  report_free(analysis->report);
  g_array_unref(analysis->withdrawn);
  g_free(analysis);
}

Stall *analysis_add_stall(Analysis *analysis, Finding *finding) {
  if (finding) report_add(analysis->report, finding);
  Stall *stall = g_new(Stall, 1);
  *stall = (Stall){analysis->stalls->len, .finding = finding,
                   .in_regions = g_array_new(FALSE, FALSE, sizeof(NameCount))};
  g_ptr_array_add(analysis->stalls, stall);
  return stall;
}

void analysis_forget_removed(Analysis *analysis) {
  const GPtrArray *findings = analysis->report->findings;
  g_autoptr(GHashTable) kept = g_hash_table_new(NULL, NULL);
  for (guint i = 0; i < findings->len; i++) g_hash_table_add(kept, findings->pdata[i]);
  for (guint id = 1; id < analysis->stalls->len; id++) {
    Stall *stall = analysis->stalls->pdata[id];
    if (!g_hash_table_contains(kept, stall->finding)) stall->finding = NULL;
  }
}
