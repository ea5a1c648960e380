// A waiter matters to a pair if one access is behind it and the other is not. So each lane keeps
// its launches, whose code is read only once a race is about to be an error, and the steps by which
// its clock grew, which give an earlier access's clock again. What a long run drops of either only
// adds doubt.
#include "run/rules/race/flag_waits.h"

enum { MAX_KEPT = 1 << 13, KEPT_WITH_ARGUMENTS = 1 << 10, DOUBTS = DOUBT_LOST_CODE + 1 };

typedef struct {
  Waiter waiter;
  uint32_t tick;
} Unread;

// Before its work at `tick`, a lane knew `other` only up to `known`.
typedef struct {
  uint32_t tick, other, known;
} Growth;

typedef struct {
  GArray *unread;
  GArray *ticks[DOUBTS];  // of the waiters that were read, rising
  uint32_t blurred;       // up to this tick, only the last of each kind of waiter is kept
  GArray *known;          // ticks, by lane, as of its latest work
  GArray *growths;
  uint32_t growths_since;  // those up to this tick are dropped
} Track;

struct FlagWaits {
  Kernels *kernels;
  GArray *tracks;  // by lane
  bool starts_late;
};

static void unread_clear(void *pointer) {
  Unread *unread = pointer;
  if (unread->waiter.graph) graph_contents_unref(unread->waiter.graph);
  footprint_unref(unread->waiter.footprint);
}

static void track_clear(void *pointer) {
  Track *track = pointer;
  g_array_unref(track->unread);
  for (Doubt doubt = 0; doubt < (Doubt)DOUBTS; doubt++) g_array_unref(track->ticks[doubt]);
  g_array_unref(track->known);
  g_array_unref(track->growths);
}

FlagWaits *flag_waits_new(Kernels *kernels, bool starts_late) {
  FlagWaits *waits = g_new(FlagWaits, 1);
  *waits = (FlagWaits){kernels, g_array_new(FALSE, FALSE, sizeof(Track)), starts_late};
  g_array_set_clear_func(waits->tracks, track_clear);
  return waits;
}

void flag_waits_free(FlagWaits *waits) {
  g_array_unref(waits->tracks);
  g_free(waits);
}

static Track *track_of(FlagWaits *waits, uint32_t lane) {
  while (waits->tracks->len <= lane) {
    Track track = {.unread = g_array_new(FALSE, FALSE, sizeof(Unread)),
                   .known = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
                   .growths = g_array_new(FALSE, FALSE, sizeof(Growth))};
    g_array_set_clear_func(track.unread, unread_clear);
    for (Doubt doubt = 0; doubt < (Doubt)DOUBTS; doubt++)
      track.ticks[doubt] = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_array_append_val(waits->tracks, track);
  }
  return &g_array_index(waits->tracks, Track, lane);
}

void flag_waits_place(FlagWaits *waits, Epoch epoch, const Clock *before) {
  Track *track = track_of(waits, epoch.lane);
  if (track->known->len < before->lanes) g_array_set_size(track->known, before->lanes);
  for (uint32_t lane = 0; lane < before->lanes; lane++) {
    uint32_t *known = &g_array_index(track->known, uint32_t, lane);
    Growth growth = {epoch.tick, lane, *known};
    *known = clock_tick(before, lane, VIEW_PROMISED);
    if (lane != epoch.lane && *known != growth.known) g_array_append_val(track->growths, growth);
  }
  if (track->growths->len < MAX_KEPT) return;
  track->growths_since = g_array_index(track->growths, Growth, MAX_KEPT / 2 - 1).tick;
  g_array_remove_range(track->growths, 0, MAX_KEPT / 2);
}

static Doubt doubt_of_kernel(Kernels *kernels, Waiter waiter) {
  if (waiter.may_be_gate && kernels_code_is_lost(kernels, waiter.kernel)) return DOUBT_LOST_CODE;
  bool may_wait = waiter.footprint ? footprint_may_wait(waiter.footprint)
                                   : kernels_may_wait(kernels, waiter.kernel, waiter.has_pointer);
  return may_wait ? DOUBT_FLAG : DOUBT_NONE;
}

static Doubt doubt_of(Kernels *kernels, Waiter waiter) {
  const GraphContents *graph = waiter.graph;
  if (!graph) return waiter.is_collective ? DOUBT_COLLECTIVE : doubt_of_kernel(kernels, waiter);
  if (graph->has_unknown_nodes) return DOUBT_FLAG;
  for (guint i = 0; i < graph->kernels->len; i++)
    if (doubt_of_kernel(kernels, waiter_of(graph->kernels->pdata[i]))) return DOUBT_FLAG;
  return graph->has_collectives ? DOUBT_COLLECTIVE : DOUBT_NONE;
}

static void read_waiters(FlagWaits *waits, Track *track) {
  for (guint i = 0; i < track->unread->len; i++) {
    const Unread *unread = &g_array_index(track->unread, Unread, i);
    Doubt doubt = doubt_of(waits->kernels, unread->waiter);
    GArray *ticks = track->ticks[doubt];
    if (doubt) g_array_append_val(ticks, unread->tick);
    if (ticks->len < MAX_KEPT) continue;
    g_array_remove_range(ticks, 0, MAX_KEPT / 2);
    track->blurred = MAX(track->blurred, g_array_index(ticks, uint32_t, 0));
  }
  g_array_set_size(track->unread, 0);
}

// Of the older half, only each waiter's last launch stays.
static void thin_out(Track *track) {
  g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
  Unread *all = (Unread *)track->unread->data;
  size_t recent[251] = {0};  // spares most look-ups
  guint first_kept = MAX_KEPT / 2;
  track->blurred = all[first_kept - 1].tick;
  for (guint i = first_kept; i-- > 0;) {
    Unread unread = all[i];
    const Waiter *waiter = &unread.waiter;
    size_t kernel =
        (size_t)waiter->kernel << 4 | waiter->has_pointer << 3 | waiter->may_be_gate << 2;
    size_t key = waiter->graph ? (size_t)waiter->graph : kernel | waiter->is_collective << 1 | 1;
    size_t *lately = &recent[key % G_N_ELEMENTS(recent)];
    if (*lately == key || !g_hash_table_add(seen, GSIZE_TO_POINTER(*lately = key))) continue;
    all[i] = all[--first_kept];
    all[first_kept] = unread;
  }
  g_array_remove_range(track->unread, 0, first_kept);
}

void flag_waits_add(FlagWaits *waits, Epoch epoch, const Waiter *waiter) {
  Track *track = track_of(waits, epoch.lane);
  if (waiter->graph) (void)g_rc_box_acquire(waiter->graph);
  if (waiter->footprint) footprint_ref(waiter->footprint);
  g_array_append_vals(track->unread, &(Unread){*waiter, epoch.tick}, 1);
  if (track->unread->len > KEPT_WITH_ARGUMENTS) {
    Unread *old =
        &g_array_index(track->unread, Unread, track->unread->len - 1 - KEPT_WITH_ARGUMENTS);
    g_clear_pointer(&old->waiter.footprint, footprint_unref);
  }
  if (track->unread->len < MAX_KEPT) return;
  thin_out(track);
  if (track->unread->len > MAX_KEPT * 3 / 4) read_waiters(waits, track);
}

// Whether a waiter's tick lies in (after, last].
static bool any_within(const Track *track, Doubt doubt, uint32_t after, uint32_t last) {
  const GArray *ticks = track->ticks[doubt];
  guint low = 0, high = ticks->len;
  while (low < high) {
    guint middle = (low + high) / 2;
    if (g_array_index(ticks, uint32_t, middle) > after)
      high = middle;
    else
      low = middle + 1;
  }
  return after < last && low < ticks->len &&
         g_array_index(ticks, uint32_t, low) <= MAX(last, track->blurred);
}

// How far work that is past knew another lane; too far, if its lane's growths have been dropped.
static uint32_t known_then(const Track *track, uint32_t tick, uint32_t other) {
  uint32_t known = other < track->known->len ? g_array_index(track->known, uint32_t, other) : 0;
  for (guint i = track->growths->len; i-- > 0;) {
    const Growth *growth = &g_array_index(track->growths, Growth, i);
    if (growth->tick <= tick) break;
    if (growth->other == other) known = growth->known;
  }
  return known;
}

// A kernel may wait before its own accesses. A collective's ranges are its own from its start.
static uint32_t own_tick(const Access *access, Doubt doubt) {
  return access->epoch.tick - (doubt == DOUBT_COLLECTIVE && access->origin.op == OP_LAUNCH);
}

static Doubt doubt_on_lane(FlagWaits *waits, uint32_t lane, const Access *earlier,
                           const Access *later, const Clock *before) {
  const Track *first = track_of(waits, earlier->epoch.lane);
  Track *track = track_of(waits, lane);
  bool is_first = lane == earlier->epoch.lane,
       is_second = later->epoch.tick && lane == later->epoch.lane;
  read_waiters(waits, track);
  for (Doubt doubt = DOUBT_LOST_CODE; doubt; doubt--) {
    bool unseen = doubt == DOUBT_FLAG && waits->starts_late && kernels_any_may_wait(waits->kernels);
    if (!unseen && !track->ticks[doubt]->len) continue;
    uint32_t a = is_first ? own_tick(earlier, doubt) : known_then(first, earlier->epoch.tick, lane);
    uint32_t b = is_second ? own_tick(later, doubt) : clock_tick(before, lane, VIEW_PROMISED);
    uint32_t behind_both = is_first || earlier->epoch.tick >= first->growths_since ? MIN(a, b) : 0;
    uint32_t behind_one = MAX(MAX(a, b), clock_tick(before, lane, VIEW_SIGNALLED));
    if ((unseen && !behind_both && behind_one) || any_within(track, doubt, behind_both, behind_one))
      return doubt;
  }
  return DOUBT_NONE;
}

Doubt flag_waits_between(FlagWaits *waits, const Access *earlier, const Access *later,
                         const Clock *before) {
  Doubt most = DOUBT_NONE;
  track_of(waits, earlier->epoch.lane);  // so that no track moves
  for (uint32_t lane = 0; lane < waits->tracks->len; lane++) {
    Doubt doubt = doubt_on_lane(waits, lane, earlier, later, before);
    most = MAX(most, doubt);
  }
  return most;
}
