#include "run/profile/verdicts.h"

static void verdict_clear(void *verdict) {
  shape_clear(&VERDICT_SHAPE, verdict);
}

GArray *verdicts_new(void) {
  GArray *verdicts = g_array_new(FALSE, TRUE, sizeof(StallVerdict));
  g_array_set_clear_func(verdicts, verdict_clear);
  return verdicts;
}

// As if each visit of its loop had been inside one of the main loop's steps.
static StallTally as_aside(StallTally tally, const LoopTotals *own, const LoopTotals *main) {
  tally.steps_hit = MIN(tally.steps_hit, MAX(own->visits, 1));
  tally.first_step = 0;
  tally.last_step = MAX(main->steps, 1) - 1;
  return tally;
}

// Once a process has marked a region, only what is inside counts.
void verdicts_add(GArray *verdicts, const Result *result) {
  const LoopTotals *main = result_main_loop(result);
  g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);  // a line in a loop
  g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(StallVerdict));
  for (guint i = 0; i < result->tallies->len; i++) {
    const StallTally *tally = &g_array_index(result->tallies, StallTally, i);
    const LoopTotals *loop = result_loop(result, tally->loop);
    if (!loop || (main && main->region && !loop->region) || result_loop_is_start_up(result, loop))
      continue;
    bool aside = main && result_loop_is_aside(result, loop);
    StallTally judged = aside ? as_aside(*tally, loop, main) : *tally;
    if (aside) loop = main;
    int severity = stall_tally_severity(&judged, loop->steps, loop->region);
    if (severity == NOT_HOT) continue;
    void *place = GSIZE_TO_POINTER(hash_mix(loop->key, (uintptr_t)tally->entry));
    StallVerdict verdict = {tally->entry,      severity,
                            tally->count,      tally->bytes,
                            tally->blocked_ns, g_hash_table_add(counted, place) ? loop->steps : 0,
                            tally->in_regions};
    g_array_append_val(own, verdict);
  }
  shape_add_list(&VERDICT_SHAPE, verdicts, own, NULL, NULL);
  if (result->retired)
    shape_add_list(&VERDICT_SHAPE, verdicts, result->retired->verdicts, NULL, NULL);
}

// Each entry to a region is a step, unless the region is around the whole loop.
uint64_t result_steps_in_region(const Result *result, const char *region) {
  uint64_t entries = name_counts_get(result->region_entries, region);
  const LoopTotals *main = result_main_loop(result);
  return !entries || entries >= MIN_STEPS || !main ? entries : main->steps;
}
