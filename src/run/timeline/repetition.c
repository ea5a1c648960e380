// A site that is used again and again spans its loop, so overlapping spans make a phase. levels.c
// chooses the step among a phase's nested loops, and one node of that level marks each step.
#include "run/timeline/repetition.h"

#include "run/symbols/known_code.h"
#include "run/symbols/stacks.h"
#include "run/timeline/anchor.h"
#include "run/timeline/compiling.h"
#include "run/timeline/hosts.h"
#include "run/timeline/sampled_loops.h"
#include "run/timeline/source_loops.h"
#include "run/timeline/step_line.h"
#include "run/timeline/turns.h"

bool site_is_background(const Process *process, uint32_t id) {
  const Site *site = process_site(process, id);
  if (site_python_traits(process, id) & CODE_LOADS) return true;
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

typedef enum { SITE_UNSEEN, SITE_COUNTS, SITE_IGNORED } SiteRole;

static SiteRole role_of(const Process *process, const Event *event) {
  if (site_is_background(process, event->site)) return SITE_IGNORED;
  if (event->op == OP_HOST_FUNCTION)
    return event_ends_program_call(process, event) ? SITE_COUNTS : SITE_IGNORED;
  return site_python_traits(process, event->site) & CODE_FIRST_CALL ? SITE_IGNORED : SITE_COUNTS;
}

static void count_uses(const Process *process, uint32_t first, uint32_t end, Repetition *found) {
  g_autofree uint8_t *roles = g_new0(uint8_t, process->sites->len);
  for (Cursor cursor = cursor_start(process); cursor_next(&cursor) && cursor.event.index < end;) {
    const Event *event = &cursor.event;
    Effect effect =
        event->op == OP_HOST_FUNCTION && event_ran(event) ? EFFECT_WORK : event_effect(event);
    if (event->index < first || !effect || !event->site || (event->flags & CALL_CONTINUED) ||
        event_is_compiling(process, event))
      continue;
    if (found->tree->foldings) cursor.event.site = found->tree->foldings[event->site].onto;
    if (!roles[event->site]) roles[event->site] = role_of(process, event);
    if (roles[event->site] == SITE_IGNORED) continue;
    if (found->uses) note_use(&found->uses[event->site], event, effect);
    call_tree_add(found->tree, event);
  }
}

static int by_first(const void *a, const void *b) {
  uint32_t first = (*(SiteUse *const *)a)->first, second = (*(SiteUse *const *)b)->first;
  return (first > second) - (first < second);
}

static void phase_clear(void *element) {
  g_ptr_array_unref(((Phase *)element)->uses);
  g_array_unref(((Phase *)element)->steps);
}

static GArray *merge_spans(const Process *process, SiteUse *uses) {
  g_autoptr(GPtrArray) repeated = g_ptr_array_new();
  for (uint32_t site = 1; site < process->sites->len; site++) {
    if (uses[site].count >= MIN_STEPS) {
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
      Phase next = {use->first, .uses = g_ptr_array_new(),
                    .steps = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
      phase = &g_array_index(g_array_append_val(phases, next), Phase, phases->len - 1);
    }
    phase->end_event = MAX(phase->end_event, use->last + 1);
    g_ptr_array_add(phase->uses, use);
  }
  return phases;
}

typedef struct {
  const CallTree *tree;
  uint32_t anchor;
  bool after;
  Phase *phase;
  const Hosts *hosts;
  bool began;
} Marker;

static void mark_step(void *data, uint32_t node, uint32_t event) {
  Marker *marker = data;
  const CallTree *tree = marker->tree;
  const CallNode *anchor = call_node(tree, node);
  // Where each GPU's thread runs the loop, the one that ends last counts the steps.
  if (node != marker->anchor || host_of_thread(marker->hosts, tree->threads[event]) !=
                                    host_of_thread(marker->hosts, tree->threads[anchor->last]))
    return;
  bool is_first = !marker->began;
  marker->began = true;
  if (marker->after ? event == anchor->last : is_first) return;
  uint32_t start = event + marker->after;
  for (uint32_t at = start; marker->after && anchor->kind != NODE_LEAF && at < anchor->last; at++) {
    if (!tree->leaves[at] || tree->threads[at] != tree->threads[event]) continue;
    if (!call_node_is_under(tree, tree->leaves[at], node)) break;
    start = at + 1;
  }
  // Calls that don't count, such as a compiler's, lead up to the next one that does.
  while (!tree->leaves[start - 1]) start--;
  GArray *steps = marker->phase->steps;
  if (start > g_array_index(steps, uint32_t, steps->len - 1)) g_array_append_val(steps, start);
}

// A step starts at its level's first node. Where an inner loop comes before that, it starts after
// the last one instead.
static void mark_steps(Phase *phase, const CallTree *tree, const Hosts *hosts) {
  const Level *level = &phase->choice.level;
  uint64_t before = call_node(tree, level->earliest)->first - phase->first_event;
  bool after = 4 * before * level->count >= phase->end_event - phase->first_event;
  g_array_append_val(phase->steps, phase->first_event);
  call_tree_walk(
      tree, phase->first_event, phase->end_event, mark_step,
      &(Marker){tree, after ? level->latest : level->earliest, after, phase, hosts, false});
}

// The level may be only one of the ways through its loop. The user may have asked for just that.
static void count_all_turns(Phase *phase, const CallTree *tree, const StepLine *wanted) {
  enum { FEW = 50 };
  StepChoice *choice = &phase->choice;
  uint32_t node = choice->level.top;
  if (choice->optimizer || (wanted && phase->wanted && wanted->line != choice->source.loop.line) ||
      !turns_may_skip(tree, node))
    return;
  g_autoptr(GArray) turns = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  turns_mark(tree, node, phase->first_event, phase->end_event,
             g_array_append_val(turns, phase->first_event));
  if (turns->len <= phase->steps->len + phase->steps->len / FEW) return;
  choice->source.inner_turns *= (double)phase->steps->len / turns->len;
  phase->anchor = anchor_of(call_node(tree, node), ANCHOR_TURNS);
  g_array_unref(phase->steps);
  phase->steps = g_steal_pointer(&turns);
}

// By the rule for the loops that calls show. If they showed this one, it has been judged.
static bool is_step(const SampledLoop *loop, const StepChoice *choice) {
  enum { LEAST_TURNS = 5 };
  uint64_t turns = loop->turns->len;
  return turns >= LEAST_TURNS && turns * turns >= choice->busiest_count &&
         2 * turns > 3ULL * choice->outer_count && !choice->trains &&
         !source_loop_around(&loop->header).over_epochs;
}

static void take_sampled_loop(Phase *phase, const CallTree *tree, const StepLine *wanted,
                              Cursor start) {
  StepSource *source = &phase->choice.source;
  SampledLoop loop = sampled_loop_around(tree, &phase->choice.level, phase->steps, start);
  g_autoptr(GArray) turns = loop.turns;
  bool named = wanted && step_line_is(wanted, &loop.header);
  if (!loop.turns || 2ULL * phase->steps->len < 3ULL * loop.turns->len ||
      !(named || is_step(&loop, &phase->choice))) {
    if (loop.is_own && loop.header.line) source->loop = loop.header;
    return;
  }
  *source = (StepSource){loop.header, source->loop,
                         .inner_turns = (double)phase->steps->len / loop.turns->len};
  phase->anchor = phase->anchor ?: anchor_learn(tree, phase->steps, phase->end_event);
  phase->sampled = !phase->anchor || !loop.period || loop.period > ANCHOR_MAX_PERIOD;
  phase->anchor |= (uint64_t)loop.period << ANCHOR_PERIOD_SHIFT;
  g_array_unref(phase->steps);
  phase->steps = g_steal_pointer(&turns);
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

static void find_steps(CallTree *tree, Phase *phase, const StepLine *wanted, Cursor *clock) {
  uint64_t start_ns = time_of(clock, phase->first_event);
  Cursor inside = *clock;
  time_of(clock, phase->end_event - 1);
  uint64_t end_ns = MAX(clock->event.end_ns, start_ns);
  call_tree_count(tree, phase->first_event, phase->end_event);
  if (wanted) phase->choice = levels_choose(tree, wanted, end_ns - start_ns);
  phase->wanted = phase->choice.level.count;
  if (!phase->wanted) phase->choice = levels_choose(tree, NULL, end_ns - start_ns);
  g_auto(Hosts) hosts = hosts_find(inside, phase->end_event);
  mark_steps(phase, tree, &hosts);
  count_all_turns(phase, tree, wanted);
  if (!phase->wanted) take_sampled_loop(phase, tree, wanted, inside);
  phase->wanted |=
      wanted && step_line_is(wanted, &phase->choice.source.loop) && phase->steps->len >= MIN_STEPS;
  if (phase->steps->len < 2) return;
  uint64_t second_ns = time_of(&inside, g_array_index(phase->steps, uint32_t, 1));
  uint64_t later_ns = end_ns - MIN(second_ns, end_ns) + draining_ns(*clock);
  phase->steady_ns = later_ns + later_ns / (phase->steps->len - 1);
}

static Repetition find_phases(const Process *process, uint32_t first, uint32_t end,
                              bool fold_in_loops) {
  Repetition found = {g_new0(SiteUse, process->sites->len),
                      .tree = call_tree_new(process, fold_in_loops)};
  count_uses(process, first, end, &found);
  found.phases = merge_spans(process, found.uses);
  return found;
}

Repetition repetition_find(const Process *process, uint32_t first_event, uint32_t end_event,
                           const StepLine *wanted) {
  Repetition found = find_phases(process, first_event, end_event, false);
  // A loop of one or two turns around a recursion repeats nothing itself.
  if (!found.phases->len) {
    repetition_clear(&found);
    found = find_phases(process, first_event, end_event, true);
  }
  Cursor clock = cursor_start(process);
  for (guint i = 0; i < found.phases->len; i++) {
    find_steps(found.tree, &g_array_index(found.phases, Phase, i), wanted, &clock);
  }
  return found;
}

CallTree *repetition_tree(const Process *process) {
  Repetition found = {.tree = call_tree_new(process, false)};
  count_uses(process, 0, process->event_count, &found);
  return found.tree;
}

void repetition_clear(Repetition *repetition) {
  g_free(repetition->uses);
  call_tree_free(repetition->tree);
  g_array_unref(repetition->phases);
}
