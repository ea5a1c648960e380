// A site that is used again and again spans its loop, so overlapping spans make a phase. Within a
// phase, sites with the same count belong to the same level of nesting: layers, steps, epochs. One
// level is chosen as the step, and one of its sites marks where each step starts.
#include "run/timeline/repetition.h"

#include "run/symbols/known_code.h"
#include "run/symbols/stacks.h"
#include "run/timeline/steps.h"

// The sites of a phase that ran about equally often, at even intervals.
typedef struct {
  const SiteUse *earliest, *latest;
  uint32_t count;
  unsigned work_sites;
} Level;

bool site_is_background(const Process *process, uint32_t id) {
  const Site *site = process_site(process, id);
  for (unsigned i = 0; i < site->record->python_count; i++) {
    if (path_traits(process_string(process, site->python[i].path)) & CODE_START_UP) return true;
  }
  if (site->record->python_count || !site->record->native_count) return false;
  return process->runs_python && site_place(process, id)->owner != OWNER_USER;
}

// What a call is about, for telling a loop that fills memory from one that goes round.
static uint64_t subject_of(const Event *event, Effect effect) {
  if (event->op == OP_COPY) return is_host_memory(event->dst_kind) ? event->src : event->dst;
  if (effect == EFFECT_WAIT) return event->handle + event->dst + event->stream;
  return event->dst;
}

static void note_use(SiteUse *use, const Event *event, Effect effect) {
  if (!use->count++) {
    use->id = event->site;
    use->first = event->index;
    use->effect = effect;
    use->frees = event->op == OP_FREE;
    use->kernel = event->handle;
  }
  use->last = event->index;
  if (effect == EFFECT_WORK) return;
  uint64_t subject = subject_of(event, effect);
  for (size_t i = 0; i < G_N_ELEMENTS(use->recent); i++) {
    if (use->recent[i] == subject) return;
  }
  use->recent[use->fresh++ % G_N_ELEMENTS(use->recent)] = subject;
}

// Returns each event's site, or 0 for an event that doesn't count.
static uint32_t *count_uses(const Process *process, uint32_t first, uint32_t end, SiteUse *uses) {
  uint32_t *sites = g_new0(uint32_t, end + 1);
  for (Cursor cursor = cursor_start(process); cursor_next(&cursor) && cursor.event.index < end;) {
    const Event *event = &cursor.event;
    Effect effect = event_effect(event);
    if (event->index < first || !effect || !event->site || (event->flags & CALL_CONTINUED))
      continue;
    note_use(&uses[event->site], event, effect);
    sites[event->index] = event->site;
  }
  return sites;
}

static int by_first(const void *a, const void *b) {
  uint32_t first = (*(SiteUse *const *)a)->first, second = (*(SiteUse *const *)b)->first;
  return (first > second) - (first < second);
}

static int by_count(const void *a, const void *b) {
  uint32_t first = (*(SiteUse *const *)a)->count, second = (*(SiteUse *const *)b)->count;
  return (first > second) - (first < second);
}

static void phase_clear(void *element) {
  g_ptr_array_unref(((Phase *)element)->uses);
  g_array_unref(((Phase *)element)->steps);
}

static GArray *merge_spans(const Process *process, SiteUse *uses) {
  g_autoptr(GPtrArray) repeated = g_ptr_array_new();
  for (uint32_t site = 1; site < process->sites->len; site++) {
    if (uses[site].count >= MIN_STEPS && !site_is_background(process, site)) {
      g_ptr_array_add(repeated, &uses[site]);
    }
  }
  g_ptr_array_sort(repeated, by_first);
  GArray *phases = g_array_new(FALSE, FALSE, sizeof(Phase));
  g_array_set_clear_func(phases, phase_clear);
  Phase *phase = NULL;
  for (guint i = 0; i < repeated->len; i++) {
    SiteUse *use = repeated->pdata[i];
    if (!phase || use->first >= phase->end_event) {
      Phase next = {use->first, 0, g_ptr_array_new(), g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                    0};
      phase = &g_array_index(g_array_append_val(phases, next), Phase, phases->len - 1);
    }
    phase->end_event = MAX(phase->end_event, use->last + 1);
    g_ptr_array_add(phase->uses, use);
  }
  return phases;
}

static void measure_spacing(const Phase *phase, const uint32_t *sites, SiteUse *uses,
                            uint32_t *previous) {
  uint64_t length = phase->end_event - phase->first_event;
  for (uint32_t event = phase->first_event; event < phase->end_event; event++) {
    uint32_t site = sites[event];
    SiteUse *use = &uses[site];
    if (event != use->first && 4ULL * (event - previous[site]) * use->count >= length)
      use->spaced++;
    previous[site] = event;
  }
}

// A burst, such as the batches of an evaluation between epochs, is not spread over its phase.
static bool is_regular(const SiteUse *use) {
  return 5ULL * use->spaced >= 3ULL * (use->count - 1);
}

// From the outermost level inwards.
static GArray *find_levels(Phase *phase) {
  g_ptr_array_sort(phase->uses, by_count);
  GArray *levels = g_array_new(FALSE, FALSE, sizeof(Level));
  Level *level = NULL;
  for (guint i = 0; i < phase->uses->len; i++) {
    const SiteUse *use = phase->uses->pdata[i];
    if (!is_regular(use) && (levels->len || i + 1 < phase->uses->len)) continue;
    // The first step often takes other paths.
    if (!level || use->count > level->count + 1 + level->count / 50) {
      g_array_append_vals(levels, &(Level){use, use, 0, 0}, 1);
      level = &g_array_index(levels, Level, levels->len - 1);
    }
    if (use->count > level->count) level->earliest = level->latest = use;
    if (use->first < level->earliest->first) level->earliest = use;
    if (use->first > level->latest->first) level->latest = use;
    level->count = use->count;
    level->work_sites += use->effect == EFFECT_WORK;
  }
  return levels;
}

// Whether `outer` is the step and `busiest` its layers, rather than an epoch and its steps.
static bool is_step(const Process *process, const Level *outer, const Level *busiest,
                    uint64_t phase_ns) {
  enum { SHORT_STEP_NS = 2000000, MANY_STEPS = 10, FEW_SITES = 4, NEAR = 8 };
  uint64_t steps = outer->count, repeats = busiest->count / steps;
  bool many = steps >= repeats && steps >= MANY_STEPS / 2;
  bool substantial = outer->work_sites * NEAR >= busiest->work_sites && steps * NEAR >= repeats &&
                     steps >= MANY_STEPS / 2;
  bool brief =
      busiest->work_sites <= FEW_SITES && steps >= MANY_STEPS && phase_ns / steps < SHORT_STEP_NS;
  return (many || substantial || brief) && !site_is_periodic(process, outer->earliest->id);
}

static Level choose_step(const Process *process, Phase *phase, uint64_t phase_ns) {
  g_autoptr(GArray) levels = find_levels(phase);
  const Level *outermost = &g_array_index(levels, Level, 0), *busiest = outermost;
  for (const Level *level = outermost; level < outermost + levels->len; level++) {
    bool stands_in = level->work_sites == busiest->work_sites && level != busiest &&
                     site_is_periodic(process, busiest->earliest->id);
    if (level->work_sites > busiest->work_sites || stands_in) busiest = level;
  }
  for (const Level *level = outermost; level < busiest; level++) {
    if (is_step(process, level, busiest, phase_ns)) return *level;
  }
  return *busiest;
}

// A step starts at its level's first site. Where an inner loop comes before that, it starts after
// the last one instead, if that ends the phase.
static void mark_steps(Phase *phase, const Level *level, const uint32_t *sites) {
  bool after =
      level->earliest->first != phase->first_event && level->latest->last + 1 == phase->end_event;
  const SiteUse *anchor = after ? level->latest : level->earliest;
  g_array_append_val(phase->steps, phase->first_event);
  for (uint32_t event = anchor->first + !after; event <= anchor->last - after; event++) {
    uint32_t start = event + after;
    if (sites[event] == anchor->id) g_array_append_val(phase->steps, start);
  }
}

// Moves on to the event, which is not behind the cursor, and gives its start.
static uint64_t time_of(Cursor *cursor, uint32_t event) {
  while (cursor->event.index != event && cursor_next(cursor)) continue;
  return cursor->event.start_ns;
}

// A loop that never waits is over on the host long before it is on the device. The rest of its time
// shows in the waits just after it.
static uint64_t draining_ns(Cursor cursor) {
  enum { NEARBY = 4 };
  uint64_t longest = 0;
  for (int i = 0; i < NEARBY && cursor_next(&cursor); i++) {
    Effect effect = event_effect(&cursor.event);
    if (effect == EFFECT_WAIT || effect_is_download(effect))
      longest = MAX(longest, cursor.event.end_ns - cursor.event.start_ns);
  }
  return longest;
}

static void find_steps(const Process *process, Phase *phase, const uint32_t *sites, Cursor *clock) {
  uint64_t start_ns = time_of(clock, phase->first_event);
  Cursor inside = *clock;
  time_of(clock, phase->end_event - 1);
  uint64_t end_ns = MAX(clock->event.end_ns, start_ns);
  Level level = choose_step(process, phase, end_ns - start_ns);
  mark_steps(phase, &level, sites);
  uint64_t second_ns = time_of(&inside, g_array_index(phase->steps, uint32_t, 1));
  uint64_t later_ns = end_ns - MIN(second_ns, end_ns) + draining_ns(*clock);
  phase->steady_ns = later_ns + later_ns / (phase->steps->len - 1);
}

Repetition repetition_find(const Process *process, uint32_t first_event, uint32_t end_event) {
  SiteUse *uses = g_new0(SiteUse, process->sites->len);
  g_autofree uint32_t *sites = count_uses(process, first_event, end_event, uses);
  g_autofree uint32_t *previous = g_new0(uint32_t, process->sites->len);
  GArray *phases = merge_spans(process, uses);
  Cursor clock = cursor_start(process);
  for (guint i = 0; i < phases->len; i++) {
    Phase *phase = &g_array_index(phases, Phase, i);
    measure_spacing(phase, sites, uses, previous);
    find_steps(process, phase, sites, &clock);
  }
  return (Repetition){uses, phases};
}

void repetition_clear(Repetition *repetition) {
  g_free(repetition->uses);
  g_array_unref(repetition->phases);
}
