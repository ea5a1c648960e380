#include "run/follow/plan.h"

#include <string.h>

#include "run/timeline/anchor.h"
#include "run/timeline/asides.h"
#include "run/timeline/compiling.h"
#include "run/timeline/repetition.h"

enum { MAX_KNOWN = 16, STEPS_LEFT = 2, SOME_STEPS = 8 };

typedef enum { SITE_OUTSIDE, SITE_RARE, SITE_COMMON } Membership;

typedef struct {
  uint64_t key, anchor;
  GArray *sites;  // of uint8_t, by site: its Membership
} Known;

struct Planner {
  LogReader *reader;
  Process *process;
  const Result *earlier;
  const StepLine *wanted;
  GArray *known;  // of Known
  uint64_t open_loop;
};

static void known_clear(void *element) {
  g_array_unref(((Known *)element)->sites);
}

static Known *remember(Planner *planner, uint64_t key, uint64_t anchor) {
  GArray *all = planner->known;
  for (guint i = 0; i < all->len; i++) {
    Known *known = &g_array_index(all, Known, i);
    if (known->key == key && known->anchor == anchor) return known;
  }
  if (all->len == MAX_KNOWN) g_array_remove_index(all, MAX_KNOWN - 1);
  g_array_append_vals(all, &(Known){key, anchor, g_array_new(FALSE, TRUE, 1)}, 1);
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

static uint32_t start_of(const Loop *loop, guint step) {
  return g_array_index(loop->steps, uint32_t, step);
}

// Notes which sites the loop's whole steps use, and which of them most steps do. With a tree, all
// of whose calls are the loop's, a few steps are enough to look at.
static void learn_sites(Known *known, const Process *process, const Loop *loop,
                        const CallTree *tree) {
  enum { RARE = 3, ENOUGH_CALLS = 1 << 16 };
  uint8_t *sites = (uint8_t *)g_array_set_size(known->sites, process->sites->len)->data;
  g_autofree uint32_t *hits = g_new0(uint32_t, (size_t)2 * process->sites->len);
  uint32_t *last_steps = hits + process->sites->len, step = 0, surveyed = 0;
  for (Cursor cursor = cursor_start(process); cursor_next(&cursor);) {
    uint32_t site = cursor.event.site, at = cursor.event.index;
    if (at < loop->first_event) continue;
    step += at == start_of(loop, step);
    if (step == loop->steps->len) break;
    sites[site] = MAX(sites[site], SITE_RARE);
    bool enough = at - loop->first_event > ENOUGH_CALLS && surveyed > SOME_STEPS;
    if (enough && tree) break;
    if (enough) continue;
    surveyed = step;
    hits[site] += last_steps[site] != step;
    last_steps[site] = step;
  }
  for (guint site = 1; site < process->sites->len; site++) {
    if (tree && tree->site_nodes[site]) sites[site] = MAX(sites[site], SITE_RARE);
    if (hits[site] && RARE * hits[site] >= surveyed) sites[site] = SITE_COMMON;
  }
}

static Membership membership(const Known *known, const CallTree *tree, const Event *event) {
  return tree->leaves[event->index] ? g_array_index(known->sites, uint8_t, event->site)
                                    : SITE_OUTSIDE;
}

static uint32_t first_member(const Known *known, const CallTree *tree, uint32_t first_entry) {
  Cursor cursor = cursor_start(tree->process);
  while (cursor_next(&cursor) && cursor.event.index < first_entry &&
         membership(known, tree, &cursor.event) != SITE_COMMON)
    continue;
  return cursor.event.index;
}

// After the last call that most steps make, rarer ones belong to the loop only so far.
static uint32_t end_of_members(const Known *known, const CallTree *tree, const Loop *loop,
                               Offer offer) {
  enum { NEARBY = 64 };
  uint32_t end = start_of(loop, loop->steps->len - 1) + 1, common = end;
  uint32_t reach = offer.ends ? UINT32_MAX : NEARBY + 2 * (end / loop->steps->len);
  for (Cursor cursor = cursor_start(tree->process);
       cursor_next(&cursor) && cursor.event.index < offer.events;) {
    uint32_t after = cursor.event.index + 1;
    Membership member = after > end ? membership(known, tree, &cursor.event) : SITE_OUTSIDE;
    if (member == SITE_COMMON) common = after;
    if (member && after - common < reach) end = after;
  }
  return end;
}

// Sets the steps and both ends of a loop of marked regions. False if it has no step here.
static bool mark_regions(const Process *process, Loop *loop, Offer offer, bool by_entries) {
  g_auto(StepTracker) open = step_tracker(process);
  bool entered = false;
  loop->first_event = open.open->len ? 0 : offer.events;
  for (Cursor cursor = cursor_start(process);
       cursor_next(&cursor) && cursor.event.index < offer.events;) {
    const Event *event = &cursor.event;
    bool begins = event->op == OP_HOT_BEGIN;
    if (begins) loop->first_event = MIN(loop->first_event, event->index);
    if (begins || open.open->len) loop->end_event = event->index + 1;
    regions_follow(open.open, event);
    if (!begins || !by_entries ||
        !g_str_equal(process_string(process, event->handle), loop->region))
      continue;
    if (entered) g_array_append_val(loop->steps, event->index);
    entered = true;
  }
  return by_entries ? entered : loop->first_event < loop->end_event;
}

// The known loop's part of what is offered. It has no steps if there is none.
static Loop follow(Planner *planner, Known *known, const CallTree *tree, Offer offer) {
  const Process *process = planner->process;
  const LoopTotals *totals = result_loop(planner->earlier, known->key);
  Loop loop = {.steps = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
               .region = totals->region,
               .trains = totals->trains,
               .runs_model = totals->runs_model,
               .wanted = totals->wanted,
               .key = known->key,
               .anchor = known->anchor,
               .followed = true,
               .continues = planner->open_loop == known->key};
  uint32_t entry = loop.anchor ? anchor_mark(tree, loop.anchor, offer.events, loop.steps) : 0;
  bool here = entry < offer.events && (loop.anchor || loop.region);
  if (here && loop.region) here = mark_regions(process, &loop, offer, !loop.anchor);
  g_array_set_size(known->sites, process->sites->len);
  if (here && !loop.region) loop.first_event = first_member(known, tree, entry);
  if (loop.continues) loop.first_event = 0;
  // An anchor may also be passed outside the regions.
  while (here && loop.region && loop.steps->len &&
         start_of(&loop, loop.steps->len - 1) >= loop.end_event)
    loop.steps->len--;
  guint early = 0;
  while (early < loop.steps->len && start_of(&loop, early) <= loop.first_event) early++;
  g_array_prepend_val(g_array_remove_range(loop.steps, 0, early), loop.first_event);
  if (!here) {
    g_clear_pointer(&loop.steps, g_array_unref);
  } else if (!loop.region) {
    enum { LAST_SHARE = 64 };
    uint32_t rest = offer.events - start_of(&loop, loop.steps->len - 1);
    bool runs_on = !offer.ends && rest < offer.events / LAST_SHARE;
    learn_sites(known, process, &loop, runs_on && !loop.first_event ? tree : NULL);
    loop.end_event = runs_on ? offer.events : end_of_members(known, tree, &loop, offer);
  }
  return loop;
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
  return loop->wanted || !(brief || loop->last_resort);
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
  planner->open_loop = 0;
  if (process->main_loop < 0) return took_all;
  const Loop *main = process_loop(process, process->main_loop);
  Known *known = remember(planner, main->key, main->anchor);
  if (!offer.is_last || !took_all) learn_sites(known, process, main, NULL);
  if (open && process->main_loop + 1 == (int)process->loops->len) planner->open_loop = main->key;
  return took_all;
}

static void adopt(Planner *planner, Loop loop, CallTree *tree, bool with_asides) {
  if (with_asides && loop.anchor) {
    call_tree_count(tree, loop.first_event, loop.end_event);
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
    Loop loop = follow(planner, known, *tree, *offer);
    if (!loop.steps) continue;
    if (!loop.first_event || anywhere) return loop;
    *offer = (Offer){loop.first_event, true, false, offer->with_asides};
    g_array_unref(loop.steps);
  }
  return (Loop){0};
}

bool planner_cut(Planner *planner, Offer whole) {
  CallTree *tree = NULL;
  Offer offer = whole;
  Loop loop = follow_best(planner, &tree, &offer, false);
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
  Offer offer = {planner->process->event_count, true, true, true};
  Loop loop = follow_best(planner, &tree, &offer, true);
  if (loop.steps)
    adopt(planner, loop, tree, true);
  else
    search(planner);
  if (tree) call_tree_free(tree);
  count_earlier_steps(planner);
}
