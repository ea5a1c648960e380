#include "run/rules/memory/memory.h"

#include "run/symbols/known_code.h"
#include "run/timeline/steps.h"

Memory *memory_new(const Process *process) {
  Memory memory = {holdings_new(process), .latest = holdings_new(process),
                   .trainings = g_ptr_array_new(), .saves = g_hash_table_new(NULL, NULL),
                   .growths = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)growth_free)};
  return g_memdup2(&memory, sizeof memory);
}

void memory_free(Memory *memory) {
  refusal_clear(&memory->refusal);
  g_clear_pointer(&memory->afterwards, growth_free);
  g_hash_table_unref(memory->growths);
  g_hash_table_unref(memory->saves);
  g_ptr_array_unref(memory->trainings);
  holdings_free(memory->holdings);
  holdings_free(memory->latest);
  g_free(memory);
}

void memory_note_gap(Memory *memory) {
  const Process *process = memory->holdings->process;
  refusal_clear(&memory->refusal);
  g_clear_pointer(&memory->afterwards, growth_free);
  g_hash_table_remove_all(memory->growths);
  g_ptr_array_set_size(memory->trainings, 0);
  holdings_free(memory->holdings);
  holdings_free(memory->latest);
  memory->holdings = holdings_new(process);
  memory->latest = holdings_new(process);
  memory->ahead = 0;
}

static Growth *growth_of(Memory *memory, const Loop *loop) {
  Growth *growth = g_hash_table_lookup(memory->growths, GSIZE_TO_POINTER(loop->key));
  if (growth) return growth;
  growth = growth_new(memory->holdings, GROWTH_BY_STEP);
  g_hash_table_insert(memory->growths, GSIZE_TO_POINTER(loop->key), growth);
  if (loop->trains) g_ptr_array_add(memory->trainings, growth);
  return growth;
}

static bool is_saving(Memory *memory, uint32_t site) {
  guint known = GPOINTER_TO_UINT(g_hash_table_lookup(memory->saves, GUINT_TO_POINTER(site)));
  if (known) return known - 1;
  bool saves = site_python_traits(memory->holdings->process, site) & CODE_SAVES;
  g_hash_table_insert(memory->saves, GUINT_TO_POINTER(site), GUINT_TO_POINTER(saves + 1));
  return saves;
}

// A checkpoint takes a block for each tensor, and is over when they are.
static void add_launch_outside(Memory *memory, const Event *event) {
  if (is_saving(memory, event->site)) return;
  if (!memory->afterwards) memory->afterwards = growth_new(memory->holdings, GROWTH_BY_LAUNCH);
  growth_start_step(memory->afterwards, event->start_ns, false);
}

static void add_latest(Memory *memory, const Event *event) {
  if (event->index < memory->ahead) return;
  memory->ahead = event->index + 1;
  if (event->op == OP_ALLOC || event->op == OP_FREE || memory->refusal.store.by_site)
    refusal_add_event(&memory->refusal, event, holdings_add_event(memory->latest, event));
}

void memory_look_ahead(Memory *memory) {
  for (Cursor cursor = cursor_start(memory->latest->process); cursor_next(&cursor);)
    add_latest(memory, &cursor.event);
}

static void add_event(Memory *memory, const Event *event, bool in_main_step) {
  memory->holdings->outside_steps = !in_main_step;
  if (!in_main_step && memory->main && (event->op == OP_LAUNCH || event->op == OP_GRAPH_LAUNCH))
    add_launch_outside(memory, event);
  if (event->op == OP_ALLOC || event->op == OP_FREE) holdings_add_event(memory->holdings, event);
  add_latest(memory, event);
}

// Takes the events up to the loop's end.
static void add_loop(Memory *memory, const Loop *loop, bool is_main, Cursor *cursor) {
  Growth *growth = growth_of(memory, loop);
  guint step = loop->followed ? 0 : loop->warm_steps, steps = loop->steps->len, aside = 0;
  while (cursor->event.index + 1 != loop->end_event && cursor_next(cursor)) {
    const Event *event = &cursor->event;
    for (; step < steps && event->index >= g_array_index(loop->steps, uint32_t, step); step++) {
      growth_start_step(growth, event->start_ns, step + 1 == steps);
      if (!is_main) continue;
      memory->main = loop->key;
      g_clear_pointer(&memory->afterwards, growth_free);
    }
    add_event(
        memory, event,
        is_main && event->index >= loop->first_event && !loop_aside_at(loop, event->index, &aside));
  }
}

// A stretch's own main loop may come to be the run's.
void memory_add_stretch(Memory *memory, uint64_t main) {
  const Process *process = memory->holdings->process;
  Cursor cursor = cursor_start(process);
  for (guint i = 0; process->main_loop >= 0 && i < process->loops->len; i++) {
    const Loop *loop = process_loop(process, i);
    if (loop->key == main || loop->trains || (int)i == process->main_loop)
      add_loop(memory, loop, loop->key == main, &cursor);
  }
  while (cursor_next(&cursor)) add_event(memory, &cursor.event, false);
  memory->ahead -= process->event_count;
  if (!main || memory->main == main) return;
  memory->main = main;
  g_clear_pointer(&memory->afterwards, growth_free);
}

// Any other loop that is over may have been computing what the main one needs.
void memory_report_growth(const Memory *memory, Report *report) {
  const Growth *steps = g_hash_table_lookup(memory->growths, GSIZE_TO_POINTER(memory->main));
  Leaks leaks = leaks_new(memory->holdings->process);
  if (steps) growth_judge(steps, &leaks);
  for (guint i = 0; i < memory->trainings->len; i++)
    if (memory->trainings->pdata[i] != steps) growth_judge(memory->trainings->pdata[i], &leaks);
  if (memory->afterwards) growth_judge(memory->afterwards, &leaks);
  leaks_finish(&leaks, report);
}
