// Each stream in use is a lane with a vector clock. The host has one clock for all its threads,
// since their locks are invisible to us. Queued work inherits the host's clock, an event is a copy
// of a lane's, and a host wait joins a lane or event into the host's.
#include "run/rules/race/order.h"

#include "log/effects.h"

enum { MAX_LANES = 512, RELIANCES = 8, NO_LANE = -1 };

typedef struct {
  uint32_t tick;
  View last;
  Reliance wait;
} Learned;

typedef struct {
  Clock clock;
  uint32_t ticks, stream;
  uint64_t host_version;  // of the host's clock, when it was last joined
  bool destroyed;
  Learned learned[RELIANCES];
  uint32_t learned_count;
} Lane;

// The legacy stream's implicit order, within one context.
typedef struct {
  Clock legacy, blocking;  // the legacy stream's clock, and the join of the blocking streams'
} Context;

struct Order {
  const GArray *streams;
  int *lane_of;          // by stream id
  Context **context_of;  // by stream id
  Lane lanes[MAX_LANES];
  uint32_t lane_count;
  Clock host;
  uint64_t host_version;
  GHashTable *contexts;
  GHashTable *snapshots;  // CUevent or CUgraphExec -> Clock
};

static void snapshot_free(void *clock) {
  clock_clear(clock);
  g_free(clock);
}

static void context_free(void *pointer) {
  Context *context = pointer;
  clock_clear(&context->legacy);
  clock_clear(&context->blocking);
  g_free(context);
}

static void *find_or_add(GHashTable *table, uint64_t key, size_t size) {
  void *value = g_hash_table_lookup(table, GSIZE_TO_POINTER(key));
  if (!value) g_hash_table_insert(table, GSIZE_TO_POINTER(key), value = g_malloc0(size));
  return value;
}

static const LogStream *stream_info(const Order *order, uint32_t stream) {
  return &g_array_index(order->streams, LogStream, stream);
}

Order *order_new(const GArray *streams) {
  Order *order = g_new0(Order, 1);
  order->streams = streams;
  order->host_version = 1;
  order->lane_of = g_new(int, streams->len);
  order->context_of = g_new(Context *, streams->len);
  order->contexts = g_hash_table_new_full(NULL, NULL, NULL, context_free);
  order->snapshots = g_hash_table_new_full(NULL, NULL, NULL, snapshot_free);
  for (guint id = 0; id < streams->len; id++) {
    order->lane_of[id] = NO_LANE;
    order->context_of[id] =
        find_or_add(order->contexts, stream_info(order, id)->context, sizeof(Context));
  }
  return order;
}

void order_free(Order *order) {
  for (uint32_t i = 0; i < order->lane_count; i++) clock_clear(&order->lanes[i].clock);
  clock_clear(&order->host);
  g_hash_table_unref(order->contexts);
  g_hash_table_unref(order->snapshots);
  g_free(order->lane_of);
  g_free(order->context_of);
  g_free(order);
}

// A new stream continues the lane of a destroyed one whose work the host has seen end, which adds
// no order. Past MAX_LANES it shares one, which can hide a race but never invents one.
static int choose_lane(Order *order, uint32_t stream) {
  for (uint32_t i = 0; i < order->lane_count; i++)
    if (order->lanes[i].destroyed &&
        clock_covers(&order->host, (Epoch){i, order->lanes[i].ticks}, VIEW_PROMISED))
      return (int)i;
  return (int)(order->lane_count < MAX_LANES ? order->lane_count++ : stream % MAX_LANES);
}

static Lane *lane_of(Order *order, uint32_t stream) {
  if (order->lane_of[stream] == NO_LANE) {
    Lane *lane = &order->lanes[order->lane_of[stream] = choose_lane(order, stream)];
    lane->stream = stream;
    lane->destroyed = false;
  }
  return &order->lanes[order->lane_of[stream]];
}

// Starts an action on a stream: it comes after what the host knows, and after implicit order.
static Lane *begin(Order *order, uint32_t stream) {
  Lane *lane = lane_of(order, stream);
  if (lane->host_version != order->host_version)
    clock_join(&lane->clock, &order->host, VIEW_UNSTALLED);
  lane->host_version = order->host_version;
  const LogStream *info = stream_info(order, stream);
  const Context *context = order->context_of[stream];
  if (info->kind == STREAM_LEGACY)
    clock_join(&lane->clock, &context->blocking, VIEW_UNSTALLED);
  else if (!info->non_blocking)
    clock_join(&lane->clock, &context->legacy, VIEW_UNSTALLED);
  return lane;
}

static void publish(Order *order, uint32_t stream) {
  const LogStream *info = stream_info(order, stream);
  Context *context = order->context_of[stream];
  if (info->kind != STREAM_LEGACY && info->non_blocking) return;
  clock_join(info->kind == STREAM_LEGACY ? &context->legacy : &context->blocking,
             &lane_of(order, stream)->clock, VIEW_UNSTALLED);
}

static void host_learns(Order *order, const Clock *clock, View last, Reliance wait) {
  if (wait.stall) last = MIN(last, VIEW_PROMISED);
  for (uint32_t i = 0; last != VIEW_UNSTALLED && i < clock->lanes; i++) {
    Lane *lane = &order->lanes[i];
    uint32_t tick = clock_tick(clock, i, last);
    if (tick > clock_tick(&order->host, i, last))
      lane->learned[lane->learned_count++ % RELIANCES] = (Learned){tick, last, wait};
  }
  order->host_version += clock_join(&order->host, clock, last);
}

// Stream 0 stands for every context.
static bool in_context(const Order *order, const Lane *lane, uint32_t stream) {
  return !stream || order->context_of[lane->stream] == order->context_of[stream];
}

static void host_learns_context(Order *order, uint32_t stream, View last, Reliance wait) {
  for (Lane *lane = order->lanes; lane < order->lanes + order->lane_count; lane++)
    if (in_context(order, lane, stream)) host_learns(order, &lane->clock, last, wait);
}

static void join_all_lanes(Order *order, Clock *clock) {
  for (Lane *lane = order->lanes; lane < order->lanes + order->lane_count; lane++)
    clock_join(clock, &lane->clock, VIEW_UNSTALLED);
}

static const Clock *snapshot_of(const Order *order, uint64_t handle) {
  static const Clock nothing;
  const Clock *clock = g_hash_table_lookup(order->snapshots, GSIZE_TO_POINTER(handle));
  return clock ? clock : &nothing;
}

static Clock *snapshot_for(Order *order, uint64_t handle) {
  return find_or_add(order->snapshots, handle, sizeof(Clock));
}

static void record_event(Order *order, const Event *event) {
  Clock *snapshot = snapshot_for(order, event->handle);
  clock_assign(snapshot, event->stream ? &begin(order, event->stream)->clock : &order->host);
  if (event->stream)
    publish(order, event->stream);
  else
    join_all_lanes(order, snapshot);
}

static void wait_for_event(Order *order, const Event *event, Reliance wait) {
  const Clock *snapshot = snapshot_of(order, event->handle);
  if (!event->stream) {  // all later work waits, as if the host had
    host_learns(order, snapshot, VIEW_UNSTALLED, wait);
    return;
  }
  clock_join(&begin(order, event->stream)->clock, snapshot, VIEW_UNSTALLED);
  publish(order, event->stream);
}

Blocking transfer_blocking(const Event *event) {
  if (event->op != OP_COPY && event->op != OP_MEMSET) return BLOCKS_NEVER;
  bool exact = event->flags & CALL_SYNC_MEMOPS || event->dst_kind == MEMORY_MANAGED;
  switch (call_effect(event->op, event->flags, event->dst_kind, event->src_kind)) {
    case EFFECT_UPLOAD:
      return event->src_kind == MEMORY_PAGEABLE && !exact ? BLOCKS_FOR_EARLIER_WORK
                                                          : BLOCKS_UNTIL_DONE;
    case EFFECT_STAGED_DOWNLOAD:
      return BLOCKS_IN_PRACTICE;
    case EFFECT_DOWNLOAD:
    case EFFECT_WAIT:
      return BLOCKS_UNTIL_DONE;
    default:
      return is_host_memory(event->dst_kind) && is_host_memory(event->src_kind) ? BLOCKS_UNTIL_DONE
                                                                                : BLOCKS_NEVER;
  }
}

static bool is_stream_work(const Event *event) {
  return op_is_work(event->op) || event->op == OP_STREAM_MEMORY_OP ||
         ((event->op == OP_ALLOC || event->op == OP_FREE) && event->flags & CALL_ASYNC);
}

Position order_enter(Order *order, const Event *event, uint32_t stall) {
  if (!is_stream_work(event)) return (Position){{0}, &order->host};
  Lane *lane = begin(order, event->stream);
  if (event->op == OP_GRAPH_LAUNCH)  // launches of one graph never overlap
    clock_join(&lane->clock, snapshot_of(order, event->handle), VIEW_UNSTALLED);
  if (event->op == OP_STREAM_MEMORY_OP)  // it may wait for a value that any stream writes
    join_all_lanes(order, &lane->clock);
  if (transfer_blocking(event) == BLOCKS_FOR_EARLIER_WORK)
    host_learns(order, &lane->clock, VIEW_UNSTALLED, (Reliance){event->site, stall});
  return (Position){{lane - order->lanes, lane->ticks + 1}, &lane->clock};
}

static void finish_work(Order *order, const Event *event, Reliance wait) {
  Lane *lane = lane_of(order, event->stream);
  clock_set(&lane->clock, (Epoch){lane - order->lanes, ++lane->ticks});
  publish(order, event->stream);
  if (event->op == OP_GRAPH_LAUNCH) clock_assign(snapshot_for(order, event->handle), &lane->clock);
  // A host function may tell the other threads that it ran, as JAX's do. We can't see when.
  Blocking blocking = event->op == OP_HOST_FUNCTION ? BLOCKS_UNTIL_DONE : transfer_blocking(event);
  if (blocking >= BLOCKS_IN_PRACTICE)
    host_learns(order, &lane->clock,
                blocking == BLOCKS_IN_PRACTICE ? VIEW_PRACTICE : VIEW_UNSTALLED, wait);
}

void order_leave(Order *order, const Event *event, uint32_t stall) {
  Reliance wait = {event->site, stall};
  switch (is_stream_work(event) ? OP_LAUNCH : event->op) {
    case OP_LAUNCH:
      finish_work(order, event, wait);
      break;
    case OP_EVENT_RECORD:
      record_event(order, event);
      break;
    case OP_STREAM_WAIT_EVENT:
      wait_for_event(order, event, wait);
      break;
    case OP_STREAM_SYNC:
    case OP_STREAM_QUERY:
      host_learns(order, &begin(order, event->stream)->clock, VIEW_UNSTALLED, wait);
      break;
    case OP_EVENT_SYNC:
    case OP_EVENT_QUERY:
      host_learns(order, snapshot_of(order, event->handle), VIEW_UNSTALLED, wait);
      break;
    case OP_CONTEXT_SYNC:
      host_learns_context(order, event->stream, VIEW_UNSTALLED, wait);
      break;
    case OP_FREE:
      host_learns_context(order, 0, VIEW_PRACTICE, wait);
      break;
    case OP_EVENT_CREATE:
    case OP_EVENT_DESTROY:
      g_hash_table_remove(order->snapshots, GSIZE_TO_POINTER(event->handle));
      break;
    case OP_STREAM_DESTROY:
      if (order->lane_of[event->stream] != NO_LANE) lane_of(order, event->stream)->destroyed = true;
      break;
    default:
      break;
  }
}

const Clock *order_host(const Order *order) {
  return &order->host;
}

Reliance order_reliance(const Order *order, Epoch epoch, View view) {
  const Learned *best = NULL;
  const Lane *lane = &order->lanes[epoch.lane];
  for (const Learned *each = lane->learned; each < lane->learned + RELIANCES; each++)
    if (each->last == view && each->tick >= epoch.tick && (!best || each->tick < best->tick))
      best = each;
  return best ? best->wait : (Reliance){0};
}
