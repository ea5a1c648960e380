// Most launches are ordered with everything on the other lanes, and their memory never matters. So
// a launch waits in its lane's queue, and its ranges are derived only once something unordered
// comes along.
#include "run/rules/race/history.h"

#include "run/rules/race/access_tree.h"

enum { MAX_QUEUED = 1 << 13, MAX_ACCESSES = 1 << 16 };  // for each lane; the oldest go first
enum { LAST_GRAPHS = 16 };                              // of a lane, that a free is checked against

typedef struct {
  AccessTree accesses;
  uint32_t dropped_until;  // a tick
  Launch *queue;           // a ring, by tick
  uint32_t capacity, head, tail;
  uint32_t overflowed,
      overflowed_until;  // launches that the full ring lost, and the last one's tick
} Lane;

struct History {
  CollisionFunc collide;
  void *data;
  const Clock *host;
  const Allocations *allocations;
  GArray *lanes;
  GHashTable *proofs;
  uint64_t unjudged;
  const Access *later;  // in hand
};

static const AccessFilter everything = {0, UINT64_MAX, 0, UINT32_MAX};

static Launch *queued(const Lane *lane, uint32_t place) {
  return &lane->queue[place & (lane->capacity - 1)];
}

GraphContents *graph_contents_new(void) {
  GraphContents *contents = g_rc_box_new0(GraphContents);
  contents->kernels = g_ptr_array_new_with_free_func((GDestroyNotify)footprint_unref);
  contents->ranges = g_array_new(FALSE, FALSE, sizeof(Access));
  return contents;
}

static void graph_contents_clear(void *pointer) {
  GraphContents *contents = pointer;
  g_ptr_array_unref(contents->kernels);
  g_array_unref(contents->ranges);
}

void graph_contents_unref(GraphContents *contents) {
  g_rc_box_release_full(contents, graph_contents_clear);
}

static void release(const Launch *launch) {
  footprint_unref(launch->footprint);
  if (launch->graph) graph_contents_unref(launch->graph);
}

static void lane_clear(void *pointer) {
  Lane *lane = pointer;
  access_tree_remove(&lane->accesses, everything);
  for (uint32_t i = lane->head; i != lane->tail; i++) release(queued(lane, i));
  g_free(lane->queue);
}

History *history_new(const Clock *host, const Allocations *allocations, CollisionFunc collide,
                     void *data) {
  History *history = g_new(History, 1);
  *history = (History){collide,
                       data,
                       host,
                       allocations,
                       g_array_new(FALSE, TRUE, sizeof(Lane)),
                       .proofs = g_hash_table_new(NULL, NULL)};
  g_array_set_clear_func(history->lanes, lane_clear);
  return history;
}

void history_free(History *history) {
  g_array_unref(history->lanes);
  g_hash_table_unref(history->proofs);
  g_free(history);
}

uint64_t history_take_unjudged(History *history) {
  uint64_t count = history->unjudged;
  history->unjudged = 0;
  return count;
}

static Lane *lane_at(History *history, uint32_t index) {
  if (index >= history->lanes->len) g_array_set_size(history->lanes, index + 1);
  return &g_array_index(history->lanes, Lane, index);
}

static void remember(History *history, const Access *access) {
  Lane *lane = lane_at(history, access->epoch.lane);
  access_tree_add(&lane->accesses, access);
  if (lane->accesses.count < MAX_ACCESSES) return;
  uint32_t last = access_tree_last_tick(&lane->accesses), first = MIN(lane->dropped_until, last);
  lane->dropped_until =
      MAX(last - (last - first) / 2, clock_tick(history->host, access->epoch.lane, VIEW_UNSTALLED));
  access_tree_remove(&lane->accesses, (AccessFilter){0, UINT64_MAX, 0, lane->dropped_until});
}

static void enqueue(History *history, Launch launch) {
  Lane *lane = lane_at(history, launch.epoch.lane);
  // A graph's launch speaks for the one before.
  Launch *last = lane->head != lane->tail ? queued(lane, lane->tail - 1) : NULL;
  if (last && launch.graph && last->graph == launch.graph) {
    *last = launch;
    return;
  }
  while (lane->head != lane->tail &&
         clock_covers(history->host, queued(lane, lane->head)->epoch, VIEW_UNSTALLED))
    release(queued(lane, lane->head++));
  if (lane->tail - lane->head == MAX_QUEUED) {
    lane->overflowed++;
    lane->overflowed_until = queued(lane, lane->head)->epoch.tick;
    release(queued(lane, lane->head++));
  }
  if (lane->tail - lane->head == lane->capacity) {
    Lane old = *lane;
    lane->capacity = MAX(2 * old.capacity, 16);
    lane->queue = g_new(Launch, lane->capacity);
    for (uint32_t i = lane->head; i != lane->tail; i++) *queued(lane, i) = *queued(&old, i);
    g_free(old.queue);
  }
  if (launch.footprint) footprint_ref(launch.footprint);
  if (launch.graph) (void)g_rc_box_acquire(launch.graph);
  *queued(lane, lane->tail++) = launch;
}

static bool has_new_life(const History *history, uint64_t pointer, uint64_t since) {
  const Allocation *now =
      history->allocations ? allocations_at(history->allocations, pointer) : NULL;
  return now && now->born_at > since;
}

static void check_and_remember(History *history, const Access *access, const Clock *before);

static inline G_ALWAYS_INLINE void unfold_access(History *history, const Launch *launch,
                                                 Access access, uint64_t pointer,
                                                 const Clock *before) {
  access.epoch = launch->epoch;
  access.origin = launch->origin;
  if (before)
    check_and_remember(history, &access, before);
  else if (!has_new_life(history, pointer, launch->index))
    remember(history, &access);
}

// Returns whether all its ranges are known.
static bool unfold_kernel(History *history, const Launch *launch, Footprint *footprint,
                          const Clock *before) {
  unsigned count = 0;
  const Extent *extents = footprint_extents(footprint, &count);
  for (unsigned i = 0; i < count; i++)
    unfold_access(history, launch, access_of_extent(footprint, &extents[i]), extents[i].pointer,
                  before);
  return !footprint_has_gaps(footprint);
}

static bool unfold_graph(History *history, const Launch *launch, const Clock *before) {
  GraphContents *graph = launch->graph;
  if (!is_sampled(graph->unfolded++)) return false;
  bool whole = true;
  for (guint i = 0; i < graph->kernels->len; i++)
    whole &= unfold_kernel(history, launch, graph->kernels->pdata[i], before);
  for (guint i = 0; i < graph->ranges->len; i++) {
    const Access *access = &g_array_index(graph->ranges, Access, i);
    unfold_access(history, launch, *access, access->touch.address, before);
  }
  return whole || graph->has_gaps;  // which was counted at the launch
}

// With `before`, the launch is new, and checked too.
static void unfold(History *history, const Launch *launch, const Clock *before) {
  history->unjudged += launch->graph ? !unfold_graph(history, launch, before)
                                     : !unfold_kernel(history, launch, launch->footprint, before);
}

static void unfold_queue(History *history, Lane *lane, uint32_t after) {
  if (lane->overflowed_until > after) {
    history->unjudged += MIN(lane->overflowed, lane->overflowed_until - after);
    lane->overflowed = 0;
  }
  for (; lane->tail != lane->head && queued(lane, lane->tail - 1)->epoch.tick > after;
       lane->tail--) {
    unfold(history, queued(lane, lane->tail - 1), NULL);
    release(queued(lane, lane->tail - 1));
  }
}

static bool is_other_lane(Epoch epoch, uint32_t lane) {
  return !epoch.tick || epoch.lane != lane;
}

// Returns whether any other lane has an access that `before` doesn't cover.
static bool unfold_unordered(History *history, Epoch epoch, const Clock *before) {
  bool any = false;
  for (uint32_t i = 0; i < history->lanes->len; i++) {
    if (!is_other_lane(epoch, i)) continue;
    Lane *lane = lane_at(history, i);
    uint32_t known = clock_tick(before, i, VIEW_UNSTALLED);
    unfold_queue(history, lane, known);
    any |= access_tree_last_tick(&lane->accesses) > known;
  }
  return any;
}

static bool kinds_clash(TouchKind a, TouchKind b) {
  return MAX(a, b) == TOUCH_WRITE || (MAX(a, b) == TOUCH_ATOMIC && MIN(a, b) == TOUCH_READ);
}

static void check(void *data, const Access *earlier) {
  History *history = data;
  if (!kinds_clash(earlier->touch.kind, history->later->touch.kind)) return;
  Overlap how = accesses_overlap(earlier, history->later, history->proofs);
  if (how != APART) history->collide(history->data, earlier, history->later, how == MEET);
}

static void check_and_remember(History *history, const Access *access, const Clock *before) {
  history->later = access;
  for (uint32_t i = 0; i < history->lanes->len; i++) {
    AccessFilter filter = {access->touch.address, access_end(access),
                           clock_tick(before, i, VIEW_UNSTALLED), UINT32_MAX};
    if (is_other_lane(access->epoch, i))
      access_tree_visit(&lane_at(history, i)->accesses, filter, check, history);
  }
  if (access->epoch.tick) remember(history, access);
}

static bool uses_within(const Launch *launch, const Access *memory, Touch *use) {
  uint64_t start = memory->touch.address;
  if (!launch->graph) return footprint_use_within(launch->footprint, start, memory->bytes, use);
  for (guint i = 0; i < launch->graph->ranges->len; i++) {
    *use = g_array_index(launch->graph->ranges, Access, i).touch;
    if (use->address - start < memory->bytes) return true;
  }
  for (guint i = 0; i < launch->graph->kernels->len; i++)
    if (footprint_use_within(launch->graph->kernels->pdata[i], start, memory->bytes, use))
      return true;
  return false;
}

// Only a launch with a pointer into an allocation can use it, and the last such speaks for the
// rest.
static void check_last_user(History *history, const Lane *lane, uint32_t after,
                            const Access *ending, bool prove) {
  unsigned graphs = 0;
  for (uint32_t i = lane->tail; i != lane->head && queued(lane, i - 1)->epoch.tick > after; i--) {
    const Launch *launch = queued(lane, i - 1);
    Access use = {.epoch = launch->epoch, .origin = launch->origin};
    if ((launch->graph && ++graphs > LAST_GRAPHS) || !uses_within(launch, ending, &use.touch))
      continue;
    if (has_new_life(history, use.touch.address, launch->index)) return;
    if (prove)
      unfold(history, launch, NULL);
    else
      history->collide(history->data, &use, ending, false);
    return;
  }
}

void history_add_free(History *history, const Access *ending, const Clock *before, bool prove) {
  for (uint32_t i = 0; i < history->lanes->len; i++)
    check_last_user(history, lane_at(history, i), clock_tick(before, i, VIEW_UNSTALLED), ending,
                    prove);
  check_and_remember(history, ending, before);
}

void history_add(History *history, const Access *access, const Clock *before) {
  unfold_unordered(history, access->epoch, before);
  check_and_remember(history, access, before);
}

void history_add_launch(History *history, Launch launch, const Clock *before) {
  if (unfold_unordered(history, launch.epoch, before))
    unfold(history, &launch, before);
  else
    enqueue(history, launch);
}

// Launches that are still queued are caught by has_new_life().
void history_forget(History *history, uint64_t address, uint64_t bytes) {
  for (uint32_t i = 0; i < history->lanes->len; i++)
    access_tree_remove(&lane_at(history, i)->accesses,
                       (AccessFilter){address, address + bytes, 0, UINT32_MAX});
}
