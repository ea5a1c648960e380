#include "run/rules/memory/memory.h"

#include "run/timeline/steps.h"

Memory *memory_new(const Process *process) {
  Memory memory = {holdings_new(process),
                   .growths = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)growth_free)};
  return g_memdup2(&memory, sizeof memory);
}

void memory_free(Memory *memory) {
  refusal_clear(&memory->refusal);
  g_hash_table_unref(memory->growths);
  holdings_free(memory->holdings);
  g_free(memory);
}

void memory_note_gap(Memory *memory) {
  const Process *process = memory->holdings->process;
  refusal_clear(&memory->refusal);
  g_hash_table_remove_all(memory->growths);
  holdings_free(memory->holdings);
  memory->holdings = holdings_new(process);
}

static Growth *growth_of(Memory *memory, const Loop *loop) {
  Growth *growth = g_hash_table_lookup(memory->growths, GSIZE_TO_POINTER(loop->key));
  if (growth) return growth;
  growth = growth_new(memory->holdings);
  g_hash_table_insert(memory->growths, GSIZE_TO_POINTER(loop->key), growth);
  return growth;
}

void memory_add_stretch(Memory *memory) {
  const Process *process = memory->holdings->process;
  const Loop *loop = process->main_loop < 0 ? NULL : process_loop(process, process->main_loop);
  Growth *growth = loop ? growth_of(memory, loop) : NULL;
  guint step = loop && !loop->followed ? loop->warm_steps : 0, steps = loop ? loop->steps->len : 0;
  for (Cursor cursor = cursor_start(process); cursor_next(&cursor);) {
    const Event *event = &cursor.event;
    for (; step < steps && event->index >= g_array_index(loop->steps, uint32_t, step); step++)
      growth_start_step(growth, event->start_ns, step + 1 == steps);
    if (event->op == OP_ALLOC || event->op == OP_FREE || memory->refusal.store.by_site)
      refusal_add_event(&memory->refusal, event, holdings_add_event(memory->holdings, event));
  }
}

void memory_report_growth(const Memory *memory, uint64_t loop, Report *report) {
  const Growth *growth = g_hash_table_lookup(memory->growths, GSIZE_TO_POINTER(loop));
  if (growth) growth_report(growth, report);
}
