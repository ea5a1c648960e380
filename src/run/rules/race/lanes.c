// Each stream in use is a lane with a vector clock. The host has one clock for all its threads,
// since their locks are invisible to us. Queued work inherits the host's clock, and a host wait
// joins a lane's into it.
//
// A wait for a value, a semaphore or another process's event is a gate. What releases it is out of
// sight, so until the host knows that it was passed, work behind it counts as after all other work.
#include "run/rules/race/lanes.h"

#include <string.h>

// The legacy stream's implicit order, within one context.
typedef struct {
  Clock legacy, blocking;  // the legacy stream's clock, and the join of the blocking streams'
} Context;

typedef struct StreamPlace {
  uint32_t stream;
  Lane *lane;  // NULL until it is needed
  Context *context;
} Place;

static void context_free(void *pointer) {
  Context *context = pointer;
  clock_clear(&context->legacy);
  clock_clear(&context->blocking);
  g_free(context);
}

void lanes_init(Lanes *lanes, const StreamTable *streams) {
  memset(lanes, 0, sizeof *lanes);
  lanes->streams = streams;
  lanes->places = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  lanes->contexts = g_hash_table_new_full(NULL, NULL, NULL, context_free);
  lanes->host_version = 1;
}

void lanes_clear(Lanes *lanes) {
  for (uint32_t i = 0; i < lanes->count; i++) clock_clear(&lanes->at[i].clock);
  clock_clear(&lanes->host);
  clock_clear(&lanes->barrier);
  g_hash_table_unref(lanes->contexts);
  g_hash_table_unref(lanes->places);
  g_queue_clear(&lanes->destroyed);
}

static Place *place_of(Lanes *lanes, uint32_t stream) {
  Place **near = &lanes->near[stream % NEAR_PLACES];
  if (*near && (*near)->stream == stream) return *near;
  if ((*near = g_hash_table_lookup(lanes->places, GUINT_TO_POINTER(stream)))) return *near;
  Place *place = *near = g_memdup2(&(Place){.stream = stream}, sizeof *place);
  g_hash_table_insert(lanes->places, GUINT_TO_POINTER(stream), place);
  gpointer key = GSIZE_TO_POINTER(lanes_stream(lanes, stream)->context);
  place->context = g_hash_table_lookup(lanes->contexts, key);
  if (!place->context)
    g_hash_table_insert(lanes->contexts, key, place->context = g_new0(Context, 1));
  return place;
}

// A new stream continues the lane of a destroyed one whose work the host has seen end, which adds
// no order. Past MAX_LANES it shares one, which can hide a race but never invents one.
static uint32_t choose_lane(Lanes *lanes, uint32_t stream) {
  for (uint32_t i = 0; i < lanes->count; i++)
    if (lanes->at[i].destroyed &&
        clock_covers(&lanes->host, (Epoch){i, lanes->at[i].ticks}, VIEW_PROMISED))
      return i;
  return lanes->count < MAX_LANES ? lanes->count++ : stream % MAX_LANES;
}

Lane *lanes_of(Lanes *lanes, uint32_t stream) {
  Place *place = place_of(lanes, stream);
  if (place->lane) return place->lane;
  uint32_t index = choose_lane(lanes, stream);
  Lane *lane = place->lane = &lanes->at[index];
  lane->index = index;
  lane->stream = stream;
  lane->destroyed = false;
  if (stream < lanes->gated_streams) lanes_add_gate(lanes, lane);
  if (stream < lanes->held_streams) {
    lane_tick(lane);
    lane->last_host_function = lane->ticks;
  }
  return lane;
}

// A host function may still end on a destroyed stream, so that is forgotten only much later.
void lanes_destroy(Lanes *lanes, uint32_t stream) {
  enum { REMEMBERED = 1 << 14 };
  Lane *lane = place_of(lanes, stream)->lane;
  if (lane) lane->destroyed = true;
  g_queue_push_tail(&lanes->destroyed, GUINT_TO_POINTER(stream));
  if (lanes->destroyed.length <= REMEMBERED) return;
  void *oldest = g_queue_pop_head(&lanes->destroyed);
  lanes->near[GPOINTER_TO_UINT(oldest) % NEAR_PLACES] = NULL;
  g_hash_table_remove(lanes->places, oldest);
}

void lanes_join_all(const Lanes *lanes, Clock *clock) {
  for (uint32_t i = 0; i < lanes->count; i++)
    clock_join(clock, &lanes->at[i].clock, VIEW_UNSTALLED);
}

bool lanes_behind_gate(const Lanes *lanes, const Clock *clock) {
  for (uint32_t i = 0; lanes->gated_count && i < lanes->count; i++)
    if (lanes->at[i].first_gate &&
        clock_covers(clock, (Epoch){i, lanes->at[i].first_gate}, VIEW_PROMISED))
      return true;
  return false;
}

void lanes_add_gate(Lanes *lanes, Lane *lane) {
  lane_tick(lane);
  lanes->gated_count += !lane->first_gate;
  if (!lane->first_gate) lane->first_gate = lane->ticks;
  lane->last_gate = lane->ticks;
}

Lane *lanes_begin(Lanes *lanes, uint32_t stream) {
  Lane *lane = lanes_of(lanes, stream);
  if (lane->host_version != lanes->host_version) {
    clock_join(&lane->clock, &lanes->host, VIEW_UNSTALLED);
    clock_join(&lane->clock, &lanes->barrier, VIEW_UNSTALLED);
  }
  lane->host_version = lanes->host_version;
  const LogStream *info = lanes_stream(lanes, stream);
  const Context *context = place_of(lanes, stream)->context;
  if (info->kind == STREAM_LEGACY) clock_join(&lane->clock, &context->blocking, VIEW_UNSTALLED);
  if (!info->non_blocking) clock_join(&lane->clock, &context->legacy, VIEW_UNSTALLED);
  if (lanes_behind_gate(lanes, &lane->clock)) lanes_join_all(lanes, &lane->clock);
  return lane;
}

void lanes_publish(Lanes *lanes, uint32_t stream) {
  const LogStream *info = lanes_stream(lanes, stream);
  if (info->kind != STREAM_LEGACY && info->non_blocking) return;
  Context *context = place_of(lanes, stream)->context;
  clock_join(info->kind == STREAM_LEGACY ? &context->legacy : &context->blocking,
             &lanes_of(lanes, stream)->clock, VIEW_UNSTALLED);
}

static void host_joins(Lanes *lanes, const Clock *clock, View last, Reliance wait) {
  if (wait.stall) last = MIN(last, VIEW_PROMISED);
  for (uint32_t i = 0; last != VIEW_UNSTALLED && i < clock->lanes; i++) {
    Lane *lane = &lanes->at[i];
    uint32_t tick = clock_tick(clock, i, last);
    if (tick > clock_tick(&lanes->host, i, last))
      lane->learned[lane->learned_count++ % RELIANCES] = (Learned){tick, last, wait};
  }
  lanes->host_version += clock_join(&lanes->host, clock, last);
}

void lanes_host_joins_all(Lanes *lanes, Reliance wait) {
  for (uint32_t i = 0; i < lanes->count; i++)
    host_joins(lanes, &lanes->at[i].clock, VIEW_UNSTALLED, wait);
}

void lanes_host_learns(Lanes *lanes, const Clock *clock, View last, Reliance wait) {
  host_joins(lanes, clock, last, wait);
  if (!lanes_behind_gate(lanes, clock)) return;
  for (Lane *lane = lanes->at; lane < lanes->at + lanes->count; lane++) {
    uint32_t passed = clock_tick(&lanes->host, lane->index, VIEW_PROMISED);
    if (!lane->first_gate || passed < lane->first_gate) continue;
    lane->first_gate = passed < lane->last_gate ? passed + 1 : 0;
    lanes->gated_count -= !lane->first_gate;
  }
  // What is still gated hasn't run, and knows all the rest.
  for (Lane *lane = lanes->at; lane < lanes->at + lanes->count; lane++)
    if (!lanes_behind_gate(lanes, &lane->clock)) host_joins(lanes, &lane->clock, last, wait);
}

void lanes_host_learns_context(Lanes *lanes, uint32_t stream, View last, Reliance wait) {
  uint64_t context = lanes_stream(lanes, stream)->context;
  for (Lane *lane = lanes->at; lane < lanes->at + lanes->count; lane++)
    if (!stream || lanes_stream(lanes, lane->stream)->context == context)
      lanes_host_learns(lanes, &lane->clock, last, wait);
}

Reliance lanes_reliance(const Lanes *lanes, Epoch epoch, View view) {
  const Learned *best = NULL;
  const Lane *lane = &lanes->at[epoch.lane];
  for (const Learned *each = lane->learned; each < lane->learned + RELIANCES; each++)
    if (each->last == view && each->tick >= epoch.tick && (!best || each->tick < best->tick))
      best = each;
  return best ? best->wait : (Reliance){0};
}
