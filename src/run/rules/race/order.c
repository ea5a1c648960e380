// Each stream in use is a lane with a vector clock. The host has one clock for all its threads,
// since their locks are invisible to us. Queued work inherits the host's clock, an event is a copy
// of a lane's, and a host wait joins a lane or event into the host's.
//
// A wait for a value, a semaphore or another process's event is a gate. What releases it is out of
// sight, so until the host knows that it was passed, work behind it counts as after all other work.
#include "run/rules/race/order.h"

#include <string.h>

#include "log/effects.h"

enum { MAX_LANES = 512, RELIANCES = 16, NO_LANE = -1 };

typedef struct {
  uint32_t tick;
  View last;
  Reliance wait;
} Learned;

typedef struct {
  Clock clock;
  uint32_t ticks, stream;
  uint64_t host_version;           // of the host's clock, when it was last joined
  uint32_t first_gate, last_gate;  // ticks around its open gates, or 0
  uint32_t last_host_function;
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
  uint32_t gated_lanes;
  Clock host;
  Clock barrier;    // all later work comes after it, though the host doesn't know it done
  Clock signalled;  // the join of the host functions that have started
  uint64_t host_version;
  GHashTable *contexts;
  GHashTable *snapshots;       // CUevent or CUgraphExec -> Clock
  GHashTable *host_functions;  // ticket -> Clock; NULL if it started before its call was logged
  GHashTable *graph_orders;    // CUgraphExec -> GArray of LogGraphOrder
};

static void snapshot_free(void *clock) {
  if (clock) clock_clear(clock);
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
  order->host_functions = g_hash_table_new_full(NULL, NULL, NULL, snapshot_free);
  order->graph_orders = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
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
  clock_clear(&order->barrier);
  clock_clear(&order->signalled);
  g_hash_table_unref(order->host_functions);
  g_hash_table_unref(order->graph_orders);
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

static void join_all_lanes(Order *order, Clock *clock) {
  for (Lane *lane = order->lanes; lane < order->lanes + order->lane_count; lane++)
    clock_join(clock, &lane->clock, VIEW_UNSTALLED);
}

static bool is_behind_gate(const Order *order, const Clock *clock) {
  for (uint32_t i = 0; order->gated_lanes && i < order->lane_count; i++)
    if (order->lanes[i].first_gate &&
        clock_covers(clock, (Epoch){i, order->lanes[i].first_gate}, VIEW_PROMISED))
      return true;
  return false;
}

static void add_gate(Order *order, Lane *lane) {
  clock_set(&lane->clock, (Epoch){lane - order->lanes, ++lane->ticks});
  order->gated_lanes += !lane->first_gate;
  if (!lane->first_gate) lane->first_gate = lane->ticks;
  lane->last_gate = lane->ticks;
}

// Starts an action on a stream: it comes after what the host knows, and after implicit order.
static Lane *begin(Order *order, uint32_t stream) {
  Lane *lane = lane_of(order, stream);
  if (lane->host_version != order->host_version) {
    clock_join(&lane->clock, &order->host, VIEW_UNSTALLED);
    clock_join(&lane->clock, &order->barrier, VIEW_UNSTALLED);
  }
  lane->host_version = order->host_version;
  const LogStream *info = stream_info(order, stream);
  const Context *context = order->context_of[stream];
  if (info->kind == STREAM_LEGACY) clock_join(&lane->clock, &context->blocking, VIEW_UNSTALLED);
  if (!info->non_blocking) clock_join(&lane->clock, &context->legacy, VIEW_UNSTALLED);
  if (is_behind_gate(order, &lane->clock)) join_all_lanes(order, &lane->clock);
  return lane;
}

static void publish(Order *order, uint32_t stream) {
  const LogStream *info = stream_info(order, stream);
  Context *context = order->context_of[stream];
  if (info->kind != STREAM_LEGACY && info->non_blocking) return;
  clock_join(info->kind == STREAM_LEGACY ? &context->legacy : &context->blocking,
             &lane_of(order, stream)->clock, VIEW_UNSTALLED);
}

static void host_joins(Order *order, const Clock *clock, View last, Reliance wait) {
  if (wait.stall) last = MIN(last, VIEW_PROMISED);
  for (uint32_t i = 0; last != VIEW_UNSTALLED && i < clock->lanes; i++) {
    Lane *lane = &order->lanes[i];
    uint32_t tick = clock_tick(clock, i, last);
    if (tick > clock_tick(&order->host, i, last))
      lane->learned[lane->learned_count++ % RELIANCES] = (Learned){tick, last, wait};
  }
  order->host_version += clock_join(&order->host, clock, last);
}

static void host_joins_all(Order *order, View last, Reliance wait) {
  for (Lane *lane = order->lanes; lane < order->lanes + order->lane_count; lane++)
    host_joins(order, &lane->clock, last, wait);
}

static void host_learns(Order *order, const Clock *clock, View last, Reliance wait) {
  host_joins(order, clock, last, wait);
  if (!is_behind_gate(order, clock)) return;
  for (uint32_t i = 0; i < order->lane_count; i++) {
    Lane *lane = &order->lanes[i];
    uint32_t passed = clock_tick(&order->host, i, VIEW_PROMISED);
    if (!lane->first_gate || passed < lane->first_gate) continue;
    lane->first_gate = passed < lane->last_gate ? passed + 1 : 0;
    order->gated_lanes -= !lane->first_gate;
  }
  // What is still gated hasn't run, and knows all the rest.
  for (Lane *lane = order->lanes; lane < order->lanes + order->lane_count; lane++)
    if (!is_behind_gate(order, &lane->clock)) host_joins(order, &lane->clock, last, wait);
}

// Stream 0 stands for every context.
static bool in_context(const Order *order, const Lane *lane, uint32_t stream) {
  return !stream || order->context_of[lane->stream] == order->context_of[stream];
}

static void host_learns_context(Order *order, uint32_t stream, View last, Reliance wait) {
  for (Lane *lane = order->lanes; lane < order->lanes + order->lane_count; lane++)
    if (in_context(order, lane, stream)) host_learns(order, &lane->clock, last, wait);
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

// An event that wasn't made here comes from another process, which may have waited for anything.
static bool is_foreign(const Order *order, uint64_t event) {
  return !g_hash_table_contains(order->snapshots, GSIZE_TO_POINTER(event));
}

static void lane_waits(Order *order, Lane *lane, uint64_t event) {
  clock_join(&lane->clock, snapshot_of(order, event), VIEW_UNSTALLED);
  if (is_foreign(order, event)) add_gate(order, lane);
}

static void host_waits(Order *order, uint64_t event, Reliance wait) {
  if (is_foreign(order, event))
    host_joins_all(order, VIEW_UNSTALLED, wait);
  else
    host_learns(order, snapshot_of(order, event), VIEW_UNSTALLED, wait);
}

static void wait_for_event(Order *order, const Event *event, Reliance wait) {
  if (!event->stream) {  // all later work waits, as if the host had
    host_waits(order, event->handle, wait);
    return;
  }
  lane_waits(order, begin(order, event->stream), event->handle);
  publish(order, event->stream);
}

void order_may_signal(Order *order, uint32_t stream) {
  host_learns(order, &lane_of(order, stream)->clock, VIEW_SIGNALLED, (Reliance){0});
}

static void start_host_function(Order *order, const LogHostFunction *function) {
  gpointer ticket = GUINT_TO_POINTER(function->ticket);
  const Clock *queued = g_hash_table_lookup(order->host_functions, ticket);
  if (!queued && function->stream >= order->streams->len) return;
  const Clock *clock = queued ? queued : &begin(order, function->stream)->clock;
  clock_join(&order->signalled, clock, VIEW_UNSTALLED);
  host_learns(order, clock, VIEW_SIGNALLED, (Reliance){0});
  if (queued)
    g_hash_table_remove(order->host_functions, ticket);
  else
    g_hash_table_insert(order->host_functions, ticket, NULL);
}

static void queue_host_function(Order *order, Lane *lane, const Event *event, Reliance wait) {
  const LogHead *record = event_attachment(event, LOG_HOST_QUEUED, NULL);
  if (!record || record->value != sizeof(LogHostFunction)) {  // when it runs is not in the log
    host_learns(order, &lane->clock, VIEW_UNSTALLED, wait);
    return;
  }
  lane->last_host_function = lane->ticks;
  gpointer ticket = GUINT_TO_POINTER(((const LogHostFunction *)log_payload(record))->ticket);
  if (!g_hash_table_remove(order->host_functions, ticket))
    clock_assign(find_or_add(order->host_functions, GPOINTER_TO_SIZE(ticket), sizeof(Clock)),
                 &lane->clock);
}

void order_add_record(Order *order, const LogHead *record) {
  const void *payload = log_payload(record);
  if (record->value < sizeof(uint64_t)) return;
  gpointer exec = GSIZE_TO_POINTER(*(const uint64_t *)payload);
  if (record->type == LOG_HOST_STARTED) start_host_function(order, payload);
  if (record->type == LOG_GRAPH) g_hash_table_remove(order->graph_orders, exec);
  if (record->type != LOG_GRAPH_ORDER || record->value != sizeof(LogGraphOrder)) return;
  GArray *nodes = g_hash_table_lookup(order->graph_orders, exec);
  if (!nodes) nodes = g_array_new(FALSE, FALSE, sizeof(LogGraphOrder));
  if (!nodes->len) g_hash_table_insert(order->graph_orders, exec, nodes);
  const LogGraphOrder *added = payload;
  for (guint i = 0; i < nodes->len; i++)
    if (memcmp(&g_array_index(nodes, LogGraphOrder, i), added, sizeof *added) == 0) return;
  g_array_append_val(nodes, *added);
}

// A graph counts as one piece of work: it waits at its start, and records at its end. Returns
// whether it calls the host.
static bool pass_graph_nodes(Order *order, Lane *lane, const Event *launch, bool at_end) {
  const GArray *nodes = g_hash_table_lookup(order->graph_orders, GSIZE_TO_POINTER(launch->handle));
  bool calls_host = false;
  for (guint i = 0; nodes && i < nodes->len; i++) {
    const LogGraphOrder *node = &g_array_index(nodes, LogGraphOrder, i);
    calls_host |= node->kind == GRAPH_CALLS_HOST;
    if (!at_end && node->kind == GRAPH_WAITS_FOR_EVENT) lane_waits(order, lane, node->event);
    if (!at_end && node->kind == GRAPH_WAITS_FOR_VALUE) add_gate(order, lane);
    if (at_end && node->kind == GRAPH_RECORDS_EVENT)
      clock_assign(snapshot_for(order, node->event), &lane->clock);
    if (at_end && node->kind >= GRAPH_WAITS_FOR_VALUE) order_may_signal(order, launch->stream);
  }
  return calls_host;
}

static void record_launch_events(Order *order, const Lane *lane, const Event *launch,
                                 bool at_start) {
  for (const LogHead *record = NULL;
       (record = event_attachment(launch, LOG_LAUNCH_EVENT, record));) {
    const LogLaunchEvent *given = log_payload(record);
    if (record->value == sizeof *given && (given->at_start != 0) == at_start)
      clock_assign(snapshot_for(order, given->event), &lane->clock);
  }
}

// A peer copy on a default stream, and a launch on several devices, come after all earlier work of
// those devices and before all later work.
static bool is_barrier(const Order *order, const Event *event) {
  return event->flags & CALL_ACROSS_DEVICES &&
         (event->op == OP_LAUNCH || !(event->flags & CALL_ASYNC) ||
          stream_info(order, event->stream)->kind == STREAM_LEGACY);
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
  if (!is_stream_work(event)) return (Position){.before = &order->host};
  Lane *lane = begin(order, event->stream);
  uint32_t index = lane - order->lanes;
  Position position = {.before = &lane->clock, .calls_host = event->op == OP_HOST_FUNCTION};
  if (event->op == OP_GRAPH_LAUNCH) {  // launches of one graph never overlap
    clock_join(&lane->clock, snapshot_of(order, event->handle), VIEW_UNSTALLED);
    position.calls_host = pass_graph_nodes(order, lane, event, false);
  }
  if (event->op == OP_STREAM_MEMORY_OP) add_gate(order, lane);
  position.gated = is_behind_gate(order, &lane->clock);
  if (position.gated || is_barrier(order, event)) join_all_lanes(order, &lane->clock);
  if (event->op == OP_LAUNCH) record_launch_events(order, lane, event, true);
  if (transfer_blocking(event) == BLOCKS_FOR_EARLIER_WORK)
    host_learns(order, &lane->clock, VIEW_UNSTALLED, (Reliance){event->site, stall});
  position.epoch = (Epoch){index, lane->ticks + 1};
  position.may_be_held =
      !clock_covers(&order->host, (Epoch){index, lane->last_host_function}, VIEW_PROMISED);
  return position;
}

static void finish_work(Order *order, const Event *event, Reliance wait) {
  Lane *lane = lane_of(order, event->stream);
  clock_set(&lane->clock, (Epoch){lane - order->lanes, ++lane->ticks});
  publish(order, event->stream);
  if (event->op == OP_LAUNCH) record_launch_events(order, lane, event, false);
  if (event->op == OP_HOST_FUNCTION) queue_host_function(order, lane, event, wait);
  if (event->op == OP_GRAPH_LAUNCH) {
    clock_assign(snapshot_for(order, event->handle), &lane->clock);
    pass_graph_nodes(order, lane, event, true);
  }
  if (is_barrier(order, event))
    order->host_version += clock_join(&order->barrier, &lane->clock, VIEW_UNSTALLED);
  Blocking blocking = transfer_blocking(event);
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
      host_waits(order, event->handle, wait);
      break;
    case OP_WAKE:  // the framework's host functions are how it waits
      host_learns(order, &order->signalled, VIEW_UNSTALLED, (Reliance){0});
      break;
    case OP_CONTEXT_SYNC:
      host_learns_context(order, event->stream, VIEW_UNSTALLED, wait);
      break;
    case OP_FREE:
      host_learns_context(order, 0, VIEW_PRACTICE, wait);
      break;
    case OP_EVENT_CREATE:
      clock_clear(snapshot_for(order, event->handle));
      break;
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
