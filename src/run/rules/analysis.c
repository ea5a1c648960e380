#include "run/rules/analysis.h"

#include "run/timeline/steps.h"

static void stall_free(void *element) {
  Stall *stall = element;
  if (stall) g_hash_table_unref(stall->in_regions);
  g_free(stall);
}

Analysis *analysis_new(Recording *recording, const StepLine *step) {
  Analysis *analysis = g_new(Analysis, 1);
  *analysis =
      (Analysis){recording, g_ptr_array_new_with_free_func(stall_free), report_new("run"), false};
  g_ptr_array_add(analysis->stalls, NULL);
  for (guint i = 0; i < recording->processes->len; i++)
    analysis->found_step |= steps_find(recording->processes->pdata[i], step);
  return analysis;
}

void analysis_free(Analysis *analysis) {
  g_ptr_array_unref(analysis->stalls);
  report_free(analysis->report);
  recording_free(analysis->recording);
  g_free(analysis);
}

static uint64_t main_loop_ns(const Process *process) {
  if (process->main_loop < 0) return 0;
  const Loop *loop = &g_array_index(process->loops, Loop, process->main_loop);
  return loop->end_ns - loop->start_ns + 1;
}

const Process *analysis_main_process(const Analysis *analysis) {
  const Process *main = NULL;
  for (guint i = 0; i < analysis->recording->processes->len; i++) {
    const Process *process = analysis->recording->processes->pdata[i];
    if (!main || main_loop_ns(process) > main_loop_ns(main) ||
        (!main_loop_ns(main) && process->call_count > main->call_count)) {
      main = process;
    }
  }
  return main;
}

Stall *analysis_add_stall(Analysis *analysis, Finding *finding) {
  if (finding) report_add(analysis->report, finding);
  Stall *stall = g_new(Stall, 1);
  *stall = (Stall){analysis->stalls->len, finding, .in_regions = g_hash_table_new(NULL, NULL)};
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
