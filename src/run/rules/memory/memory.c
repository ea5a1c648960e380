#include "run/rules/memory/memory.h"

#include "run/rules/memory/growth.h"
#include "run/rules/memory/out_of_memory.h"

void memory_analyse(Analysis *analysis) {
  g_autoptr(GHashTable) reported = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (guint i = 0; i < analysis->recording->processes->len; i++) {
    const Process *process = analysis->recording->processes->pdata[i];
    Holdings *holdings = holdings_new(process);
    Growth *growth = growth_new(holdings);
    Refusal refusal = {0};
    for (Cursor cursor = cursor_start(process); cursor_next(&cursor);) {
      growth_before_event(growth, &cursor.event);
      refusal_add_event(&refusal, &cursor.event, holdings_add_event(holdings, &cursor.event));
    }
    growth_finish(growth, analysis->report, reported);
    refusal_finish(&refusal, process, analysis->report);
    holdings_free(holdings);
  }
}
