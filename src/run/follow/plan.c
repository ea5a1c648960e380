#include "run/follow/plan.h"

#include <string.h>

#include "run/follow/known.h"
#include "run/timeline/asides.h"
#include "run/timeline/compiling.h"
#include "run/timeline/repetition.h"

enum { MAX_KNOWN = 16, STEPS_LEFT = 2 };

struct Planner {
  LogReader *reader;
  Process *process;
  const Result *earlier;
  const StepLine *wanted;
  GArray *known;  // of Known
  uint64_t open_loop;
};

static Known *remember(Planner *planner, uint64_t key, uint64_t anchor) {
  GArray *all = planner->known;
  for (guint i = 0; i < all->len; i++) {
    Known *known = &g_array_index(all, Known, i);
    if (known->key == key && known->anchor == anchor) return known;
  }
  if (all->len == MAX_KNOWN) g_array_remove_index(all, MAX_KNOWN - 1);
  Known known = known_new(key, anchor);
  g_array_append_val(all, known);
  return &g_array_index(all, Known, all->len - 1);
}

Planner *planner_new(LogReader *reader, const Result *earlier, const StepLine *wanted) {
  Planner *planner = g_new(Planner, 1);
  *planner = (Planner){
      reader, reader_process(reader), earlier, wanted, g_array_new(FALSE, FALSE, sizeof(Known)), 0};
  g_array_set_clear_func(planner->known, known_clear);
  for (guint i = 0; i < earlier->loops->len; i++) {
    const LoopTotals *loop = result_loop_at(earlier, i);
    if (!loop->led) continue;
    // A profile doesn't say which sites the loop has, so any that is known by now may be one.
    GArray *sites = g_array_set_size(remember(planner, loop->key, loop->anchor)->sites,
                                     planner->process->sites->len);
    memset(sites->data, SITE_RARE, sites->len);
  }
  return planner;
}

void planner_free(Planner *planner) {
  g_array_unref(planner->known);
  g_free(planner);
}

uint64_t planner_open_loop(const Planner *planner) {
  return planner->open_loop;
}

void planner_set_open_loop(Planner *planner, uint64_t key) {
  planner->open_loop = key;
}

// A loop that trains is followed through any other, and one that loads through none.
static int best_first(const void *a, const void *b, void *earlier) {
  const LoopTotals *first = result_loop(earlier, ((const Known *)a)->key);
  const LoopTotals *second = result_loop(earlier, ((const Known *)b)->key);
  if (!first->region == !second->region && first->wanted == second->wanted &&
      (first->trains != second->trains || first->fills != second->fills))
    return (second->trains - second->fills) - (first->trains - first->fills);
  return loop_outranks(second, first) - loop_outranks(first, second);
}

// The step at which to leave the rest for later, or 0. Even a loop that seems over is left open
// once, since what follows may be an evaluation inside it.
static guint step_to_cut_at(const Loop *loop, Offer offer, guint least_steps) {
  guint steps = loop->steps->len;
  if (offer.ends || steps <= least_steps) return 0;
  guint step = MAX(steps - MIN(steps, STEPS_LEFT), least_steps);
  if (!loop->region && loop->end_event < offer.events / 4 * 3)
    return steps > STEPS_LEFT + 1 ? step : 0;
  return start_of(loop, step) < offer.events / 2 ? steps - 1 : step;
}

static bool cut(Planner *planner, uint32_t events, Offer offer) {
  reader_cut(planner->reader, events, offer.is_last);
  return events == offer.events;
}

static uint64_t key_of(const Loop *loop) {
  const Frame *place = &loop->source.loop;
  uint64_t key = hash_mix(g_str_hash(loop->region ? loop->region : ""), loop->wanted + 1);
  key = hash_mix(key, place->path ? g_str_hash(place->path) : loop->anchor);
  return hash_mix(key, place->line ? (uint32_t)place->line : place->offset) | 1;
}

// The main loop gets its key first, since a source loop may be run from two places.
static void name_loops(const Process *process) {
  g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
  for (guint i = 0; i < process->loops->len; i++) {
    Loop *loop =
        &g_array_index(process->loops, Loop, (process->main_loop + i) % process->loops->len);
    for (loop->key = key_of(loop); !g_hash_table_add(taken, GSIZE_TO_POINTER(loop->key));)
      loop->key += 2;
  }
}

// Beside an earlier loop, a few quick turns or mere saving are no steady state. Once a region is
// marked, nothing else is.
static bool counts_beside(const Loop *loop, const LoopTotals *earlier) {
  if (!earlier || loop->region || earlier->region) return !earlier || loop->region;
  bool brief = loop->steps->len < SOME_STEPS && loop->end_ns - loop->start_ns < earlier->ns;
  return loop->wanted || key_of(loop) == earlier->key || !(brief || loop->last_resort);
}

static void search(Planner *planner) {
  Process *process = planner->process;
  steps_find(process, planner->wanted);
  if (process->main_loop >= 0 && !counts_beside(process_loop(process, process->main_loop),
                                                result_main_loop(planner->earlier))) {
    g_array_set_size(process->loops, 0);
    process->main_loop = -1;
  }
  name_loops(process);
}

static bool cut_and_search(Planner *planner, Offer offer, uint32_t events) {
  Process *process = planner->process;
  bool open = false;
  if (events == offer.events && !offer.ends) {
    search(planner);
    const Loop *found = process->main_loop < 0 ? NULL : process_loop(process, process->main_loop);
    guint step = found ? step_to_cut_at(found, offer, MIN_STEPS) : 0;
    // A loop that has only just begun may show too little to tell its steps from their layers.
    bool is_young = found && !found->region && found->first_event > events / 2 &&
                    found->end_event > events / 16 * 15;
    if (step || is_young) events = is_young ? found->first_event : start_of(found, step);
    open = step && !is_young;
  }
  bool took_all = cut(planner, events, offer);
  search(planner);
  // Only a stretch's main loop has a ledger. So each run of it gets a stretch, and they add up.
  if (process->main_loop >= 0 && process_loop(process, process->main_loop)->first_run_end) {
    took_all = cut(planner, process_loop(process, process->main_loop)->first_run_end, offer);
    open = false;
    search(planner);
  }
  planner->open_loop = 0;
  if (process->main_loop < 0) return took_all;
  const Loop *main = process_loop(process, process->main_loop);
  Known *known = remember(planner, main->key, main->anchor);
  if (!offer.is_last || !took_all) known_learn_sites(known, process, main, NULL);
  if (open && process->main_loop + 1 == (int)process->loops->len) planner->open_loop = main->key;
  return took_all;
}

static void adopt(Planner *planner, Loop loop, CallTree *tree, bool with_asides) {
  if (with_asides && loop.anchor) {
    call_tree_list(tree, loop.first_event, loop.end_event);
    loop.asides = asides_find(tree, loop.steps, loop.end_event);
  }
  steps_adopt(planner->process, loop);
}

static void count_earlier_steps(const Planner *planner) {
  for (guint i = 0; i < planner->process->loops->len; i++) {
    Loop *loop = &g_array_index(planner->process->loops, Loop, i);
    const LoopTotals *totals = result_loop(planner->earlier, loop->key);
    loop->steps_before = totals ? totals->steps : 0;
  }
}

static void shorten(Offer *offer, uint32_t events) {
  offer->events = events;
  offer->ends = true;
  offer->is_last = false;
}

// An evaluation is not followed through the training that it was first seen beside.
static Loop follow(Planner *planner, Known *known, const CallTree *tree, Offer *offer,
                   bool anywhere) {
  const LoopTotals *totals = result_loop(planner->earlier, known->key);
  bool continues = planner->open_loop == known->key;
  Loop loop = known_follow(known, totals, tree, *offer, continues);
  bool yields =
      loop.steps && !loop.trains && !loop.region && !loop.wanted && !loop.first_event && !anywhere;
  uint32_t end = yields ? known_gives_way_at(known, tree, &loop) : 0;
  if (!end) return loop;
  g_array_unref(loop.steps);
  shorten(offer, end);
  return known_follow(known, totals, tree, *offer, continues);
}

// The best known loop that starts with the offer. One that starts later shortens the offer, unless
// `anywhere`.
static Loop follow_best(Planner *planner, CallTree **tree, Offer *offer, bool anywhere) {
  GArray *all = planner->known;
  if (!all->len) return (Loop){0};
  g_array_sort_with_data(all, best_first, (void *)planner->earlier);
  compiling_find(planner->process);
  *tree = repetition_tree(planner->process);
  process_forget_analysis(planner->process);
  for (guint i = 0; i < all->len; i++) {
    Known *known = &g_array_index(all, Known, i);
    // The first region ends what was found by repetition.
    if (planner->process->has_regions && !result_loop(planner->earlier, known->key)->region)
      continue;
    Loop loop = follow(planner, known, *tree, offer, anywhere);
    if (!loop.steps) continue;
    if (!loop.first_event || anywhere) return loop;
    shorten(offer, loop.first_event);
    g_array_unref(loop.steps);
  }
  return (Loop){0};
}

static guint known_index(const Planner *planner, uint64_t key, uint64_t anchor) {
  const Known *all = (const Known *)(void *)planner->known->data;
  guint index = 0;
  while (index < planner->known->len && (all[index].key != key || all[index].anchor != anchor))
    index++;
  return index;
}

static bool has_little_work(const CallTree *tree, uint32_t end_event) {
  enum { LITTLE = 64 };
  uint32_t work = 0;
  for (uint32_t event = 0; event < end_event && work <= LITTLE; event++)
    work += call_node(tree, tree->leaves[event])->weight > 0;
  return work <= LITTLE;
}

// When the main loop comes back after another, the odd calls and the pause before it belong to its
// step, as they would if the other had been short. It starts after the first `lead` calls.
static Loop come_back(Planner *planner, const CallTree *tree, Offer offer, uint32_t lead) {
  const LoopTotals *main = result_main_loop(planner->earlier);
  guint index = main ? known_index(planner, main->key, main->anchor) : planner->known->len;
  if (index == planner->known->len || main->region || planner->process->has_regions ||
      !has_little_work(tree, lead))
    return (Loop){0};
  Loop loop = known_follow(&g_array_index(planner->known, Known, index), main, tree, offer, false);
  if (loop.steps && loop.first_event != lead) g_clear_pointer(&loop.steps, g_array_unref);
  if (loop.steps) g_array_index(loop.steps, uint32_t, 0) = loop.first_event = 0;
  return loop;
}

// A loop that is found to be inside the step gives way to the one around it. The step never moves
// inwards but for an optimizer, since an inner loop that grows is still no step.
static bool is_outgrown(Planner *planner, const CallTree *tree, const Loop *loop, Offer offer) {
  guint index = known_index(planner, loop->key, loop->anchor);
  if (loop->region || loop->wanted || !offer.with_asides ||
      offer.events != planner->process->event_count ||
      !known_has_changed(&g_array_index(planner->known, Known, index), tree, loop))
    return false;
  Process *process = planner->process;
  search(planner);
  const Loop *found = process->main_loop < 0 ? NULL : process_loop(process, process->main_loop);
  uint64_t own = 0, steps = found ? found->steps->len : 0;
  for (guint i = 0; found && i < loop->steps->len; i++)
    own += start_of(loop, i) >= found->first_event && start_of(loop, i) < found->end_event;
  bool outer = 2 * own > 3 * steps, inner = own >= MIN_STEPS && 2 * steps > 3 * own;
  bool outgrown = found && (found->trains ? outer || (inner && !loop->trains)
                                          : outer && !loop->trains && steps >= SOME_STEPS);
  process_forget_analysis(process);
  if (outgrown) g_array_remove_index(planner->known, index);
  return outgrown;
}

bool planner_cut(Planner *planner, Offer whole) {
  CallTree *tree = NULL;
  Offer offer = whole;
  Loop loop = follow_best(planner, &tree, &offer, false);
  if (!loop.steps && offer.events < whole.events) {
    loop = come_back(planner, tree, whole, offer.events);
    if (loop.steps) offer = whole;
  }
  if (loop.steps && is_outgrown(planner, tree, &loop, offer))
    g_clear_pointer(&loop.steps, g_array_unref);
  if (loop.steps && !loop.region && !loop.continues) {
    const LoopTotals *main = result_main_loop(planner->earlier);
    loop.continues = loop.resumes = whole.follows_on && main && main->key == loop.key;
  }
  bool took_all;
  if (loop.steps) {
    guint step = step_to_cut_at(&loop, offer, 1);
    if (step) loop.end_event = start_of(&loop, step);
    if (step) loop.steps->len = step;
    planner->open_loop = step ? loop.key : 0;
    took_all = cut(planner, loop.end_event, whole);
    adopt(planner, loop, tree, whole.with_asides);
  } else {
    took_all = cut_and_search(planner, whole, offer.events);
  }
  if (tree) call_tree_free(tree);
  count_earlier_steps(planner);
  return took_all;
}

void planner_preview(Planner *planner) {
  CallTree *tree = NULL;
  Offer offer = {planner->process->event_count, true, true, true, false};
  Loop loop = follow_best(planner, &tree, &offer, true);
  if (loop.steps)
    adopt(planner, loop, tree, true);
  else
    search(planner);
  if (tree) call_tree_free(tree);
  count_earlier_steps(planner);
}
