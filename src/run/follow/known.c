#include "run/follow/known.h"

#include "run/symbols/known_code.h"
#include "run/timeline/anchor.h"

Known known_new(uint64_t key, uint64_t anchor) {
  return (Known){key, anchor, g_array_new(FALSE, TRUE, 1), g_array_new(FALSE, TRUE, sizeof(float))};
}

void known_clear(void *known) {
  g_array_unref(((Known *)known)->sites);
  g_array_unref(((Known *)known)->rates);
}

void known_learn_sites(Known *known, const Process *process, const Loop *loop,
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

Loop known_follow(Known *known, const LoopTotals *totals, const CallTree *tree, Offer offer,
                  bool continues) {
  const Process *process = tree->process;
  Loop loop = {.steps = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
               .region = totals->region,
               .trains = totals->trains,
               .runs_model = totals->runs_model,
               .wanted = totals->wanted,
               .key = known->key,
               .anchor = known->anchor,
               .followed = true,
               .continues = continues};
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
    known_learn_sites(known, process, &loop, runs_on && !loop.first_event ? tree : NULL);
    loop.end_event = runs_on ? offer.events : end_of_members(known, tree, &loop, offer);
  }
  return loop;
}

bool known_has_changed(Known *known, const CallTree *tree, const Loop *loop) {
  static const float much = 1.3F;
  guint count = tree->process->sites->len;
  g_autofree uint32_t *calls = g_new0(uint32_t, count);
  for (uint32_t event = loop->first_event; event < loop->end_event; event++)
    calls[call_node(tree, tree->leaves[event])->site]++;
  float *rates = (float *)(void *)g_array_set_size(known->rates, count)->data;
  float steps = (float)loop->steps->len;
  bool changed = false;
  for (guint site = 1; site < count && !changed; site++) {
    float now = (float)calls[site], before = rates[site] * steps;
    changed = MAX(now, before) >= much * MIN(now, before) + MIN_STEPS;
  }
  for (guint site = 1; site < count && changed; site++) rates[site] = (float)calls[site] / steps;
  return changed;
}

uint32_t known_gives_way_at(const Known *known, const CallTree *tree, const Loop *loop) {
  uint32_t after_own = 0, updates = 0;
  bool updating = false, any = false;
  for (guint id = 1; id < tree->nodes->len; id++)
    any |= (call_node(tree, id)->traits & CODE_OPTIMIZER) != 0;
  for (Cursor cursor = cursor_start(tree->process);
       any && cursor_next(&cursor) && cursor.event.index < loop->end_event;) {
    uint32_t leaf = tree->leaves[cursor.event.index];
    if (!leaf) continue;
    bool in_optimizer = call_node(tree, leaf)->traits & CODE_OPTIMIZER;
    updates += in_optimizer && !updating;
    updating = in_optimizer;
    if (membership(known, tree, &cursor.event) == SITE_COMMON) {
      after_own = cursor.event.index + 1;
      updates = 0;
    }
    if (after_own && updates >= SOME_STEPS) return after_own;
  }
  return 0;
}
