// What each call does to the clocks of lanes.c. An event is a copy of a lane's clock.
#include "run/rules/race/order.h"

#include <string.h>

#include "log/effects.h"

struct Order {
  Lanes lanes;
  Clock signalled;             // the join of the host functions that have started
  GHashTable *snapshots;       // CUevent or CUgraphExec -> Clock
  GHashTable *host_functions;  // ticket -> Clock; NULL if it started before its call was logged
  GHashTable *graph_orders;    // CUgraphExec -> GArray of LogGraphOrder
  bool has_gates, has_host_functions;  // ever
  bool missed_calls;
};

static void snapshot_free(void *clock) {
  if (clock) clock_clear(clock);
  g_free(clock);
}

static Clock *clock_for(GHashTable *table, uint64_t key) {
  Clock *clock = g_hash_table_lookup(table, GSIZE_TO_POINTER(key));
  if (!clock) g_hash_table_insert(table, GSIZE_TO_POINTER(key), clock = g_new0(Clock, 1));
  return clock;
}

Order *order_new(const StreamTable *streams) {
  Order *order = g_new0(Order, 1);
  lanes_init(&order->lanes, streams);
  order->snapshots = g_hash_table_new_full(NULL, NULL, NULL, snapshot_free);
  order->host_functions = g_hash_table_new_full(NULL, NULL, NULL, snapshot_free);
  order->graph_orders = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
  return order;
}

void order_free(Order *order) {
  lanes_clear(&order->lanes);
  clock_clear(&order->signalled);
  g_hash_table_unref(order->host_functions);
  g_hash_table_unref(order->graph_orders);
  g_hash_table_unref(order->snapshots);
  g_free(order);
}

static void clear_snapshot(G_GNUC_UNUSED void *handle, void *clock, G_GNUC_UNUSED void *data) {
  clock_clear(clock);
}

// Only work that is still held back can be ordered, by what was not seen, with work yet to come.
void order_restart(Order *order, bool missed_calls) {
  Lanes *lanes = &order->lanes;
  const StreamTable *streams = lanes->streams;
  lanes_clear(lanes);
  lanes_init(lanes, streams);
  clock_clear(&order->signalled);
  g_hash_table_remove_all(order->host_functions);
  if (order->has_gates || missed_calls) {
    lanes->gated_streams = streams->len;
    g_hash_table_remove_all(order->snapshots);
  }
  if (order->has_host_functions) lanes->held_streams = streams->len;
  g_hash_table_foreach(order->snapshots, clear_snapshot, NULL);
  if (missed_calls) g_hash_table_remove_all(order->graph_orders);
  order->missed_calls |= missed_calls;
}

void order_forget_stalls(Order *order) {
  for (Lane *lane = order->lanes.at; lane < order->lanes.at + order->lanes.count; lane++)
    for (int i = 0; i < RELIANCES; i++) lane->learned[i].wait.stall = 0;
}

static const Clock *snapshot_of(const Order *order, uint64_t handle) {
  static const Clock nothing;
  const Clock *clock = g_hash_table_lookup(order->snapshots, GSIZE_TO_POINTER(handle));
  return clock ? clock : &nothing;
}

static void record_event(Order *order, const Event *event) {
  Lanes *lanes = &order->lanes;
  Clock *snapshot = clock_for(order->snapshots, event->handle);
  clock_assign(snapshot, event->stream ? &lanes_begin(lanes, event->stream)->clock : &lanes->host);
  if (event->stream)
    lanes_publish(lanes, event->stream);
  else
    lanes_join_all(lanes, snapshot);
}

// An event that wasn't made here comes from another process, which may have waited for anything.
static bool is_foreign(const Order *order, uint64_t event) {
  return !g_hash_table_contains(order->snapshots, GSIZE_TO_POINTER(event));
}

static void add_gate(Order *order, Lane *lane) {
  order->has_gates = true;
  lanes_add_gate(&order->lanes, lane);
}

static void lane_waits(Order *order, Lane *lane, uint64_t event) {
  clock_join(&lane->clock, snapshot_of(order, event), VIEW_UNSTALLED);
  if (is_foreign(order, event)) add_gate(order, lane);
}

static void host_waits(Order *order, uint64_t event, Reliance wait) {
  if (is_foreign(order, event))
    lanes_host_joins_all(&order->lanes, wait);
  else
    lanes_host_learns(&order->lanes, snapshot_of(order, event), VIEW_UNSTALLED, wait);
}

static void wait_for_event(Order *order, const Event *event, Reliance wait) {
  if (!event->stream) {  // all later work waits, as if the host had
    host_waits(order, event->handle, wait);
    return;
  }
  lane_waits(order, lanes_begin(&order->lanes, event->stream), event->handle);
  lanes_publish(&order->lanes, event->stream);
}

void order_add_gate(Order *order, uint32_t stream) {
  add_gate(order, lanes_of(&order->lanes, stream));
  lanes_publish(&order->lanes, stream);
}

bool order_has_several_lanes(const Order *order) {
  return order->lanes.count > 1;
}

void order_may_signal(Order *order, uint32_t stream) {
  Lanes *lanes = &order->lanes;
  lanes_host_learns(lanes, &lanes_of(lanes, stream)->clock, VIEW_SIGNALLED, (Reliance){0});
}

static void start_host_function(Order *order, const LogHostFunction *function) {
  Lanes *lanes = &order->lanes;
  gpointer ticket = GUINT_TO_POINTER(function->ticket);
  const Clock *queued = g_hash_table_lookup(order->host_functions, ticket);
  if (!queued && function->stream >= lanes->streams->len) return;
  const Clock *clock = queued ? queued : &lanes_begin(lanes, function->stream)->clock;
  clock_join(&order->signalled, clock, VIEW_UNSTALLED);
  lanes_host_learns(lanes, clock, VIEW_SIGNALLED, (Reliance){0});
  if (queued)
    g_hash_table_remove(order->host_functions, ticket);
  else
    g_hash_table_insert(order->host_functions, ticket, NULL);
}

static void queue_host_function(Order *order, Lane *lane, const Event *event, Reliance wait) {
  const LogHead *record = event_attachment(event, LOG_HOST_QUEUED, NULL);
  if (!record || record->value != sizeof(LogHostFunction)) {  // when it runs is not in the log
    lanes_host_learns(&order->lanes, &lane->clock, VIEW_UNSTALLED, wait);
    return;
  }
  order->has_host_functions = true;
  lane->last_host_function = lane->ticks;
  uint32_t ticket = ((const LogHostFunction *)log_payload(record))->ticket;
  if (!g_hash_table_remove(order->host_functions, GUINT_TO_POINTER(ticket)))
    clock_assign(clock_for(order->host_functions, ticket), &lane->clock);
}

void order_add_record(Order *order, const LogHead *record) {
  const void *payload = log_payload(record);
  if (record->value < sizeof(uint64_t)) return;
  gpointer exec = GSIZE_TO_POINTER(*(const uint64_t *)payload);
  if (record->type == LOG_HOST_STARTED) start_host_function(order, payload);
  if (record->type == LOG_GRAPH)
    g_hash_table_insert(order->graph_orders, exec,
                        g_array_new(FALSE, FALSE, sizeof(LogGraphOrder)));
  if (record->type != LOG_GRAPH_ORDER || record->value != sizeof(LogGraphOrder)) return;
  GArray *nodes = g_hash_table_lookup(order->graph_orders, exec);
  if (!nodes) return;
  const LogGraphOrder *added = payload;
  order->has_gates |= added->kind == GRAPH_WAITS_FOR_VALUE;
  for (guint i = 0; i < nodes->len; i++)
    if (memcmp(&g_array_index(nodes, LogGraphOrder, i), added, sizeof *added) == 0) return;
  g_array_append_val(nodes, *added);
}

// A graph counts as one piece of work: it waits at its start, and records at its end. An edit may
// have taken an event from it, so the event keeps what it knew. Returns whether it calls the host.
static bool pass_graph_nodes(Order *order, Lane *lane, const Event *launch, bool at_end) {
  const GArray *nodes = g_hash_table_lookup(order->graph_orders, GSIZE_TO_POINTER(launch->handle));
  bool calls_host = false;
  for (guint i = 0; nodes && i < nodes->len; i++) {
    const LogGraphOrder *node = &g_array_index(nodes, LogGraphOrder, i);
    calls_host |= node->kind == GRAPH_CALLS_HOST;
    if (!at_end && node->kind == GRAPH_WAITS_FOR_EVENT) lane_waits(order, lane, node->event);
    if (!at_end && node->kind == GRAPH_WAITS_FOR_VALUE) add_gate(order, lane);
    if (at_end && node->kind == GRAPH_RECORDS_EVENT)
      clock_join(clock_for(order->snapshots, node->event), &lane->clock, VIEW_UNSTALLED);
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
      clock_assign(clock_for(order->snapshots, given->event), &lane->clock);
  }
}

// It was made while calls were missed, so it may wait for any event, and record any.
static bool is_unseen_graph(const Order *order, const Event *event) {
  return order->missed_calls && event->op == OP_GRAPH_LAUNCH &&
         !g_hash_table_contains(order->graph_orders, GSIZE_TO_POINTER(event->handle));
}

// A peer copy on a default stream, and a launch on several devices, come after all earlier work of
// those devices and before all later work.
static bool is_barrier(const Order *order, const Event *event) {
  return event->flags & CALL_ACROSS_DEVICES &&
         (event->op == OP_LAUNCH || !(event->flags & CALL_ASYNC) ||
          lanes_stream(&order->lanes, event->stream)->kind == STREAM_LEGACY);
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

void order_heed_signals(Order *order, const Event *event) {
  if (is_stream_work(event))
    clock_join(&lanes_of(&order->lanes, event->stream)->clock, &order->signalled, VIEW_UNSTALLED);
  else if (event->op == OP_WAKE || event->op == OP_FREE)
    lanes_host_learns(&order->lanes, &order->signalled, VIEW_UNSTALLED, (Reliance){0});
}

void order_enter(Order *order, const Event *event, uint32_t stall, Position *position) {
  Lanes *lanes = &order->lanes;
  *position = (Position){.before = &lanes->host, .calls_host = event->op == OP_HOST_FUNCTION};
  if (!is_stream_work(event)) return;
  Lane *lane = lanes_begin(lanes, event->stream);
  position->before = &lane->clock;
  if (event->op == OP_GRAPH_LAUNCH) {  // launches of one graph never overlap
    clock_join(&lane->clock, snapshot_of(order, event->handle), VIEW_UNSTALLED);
    position->calls_host = pass_graph_nodes(order, lane, event, false);
  }
  if (event->op == OP_STREAM_MEMORY_OP) add_gate(order, lane);
  position->gated = lanes_behind_gate(lanes, &lane->clock);
  if (position->gated || is_barrier(order, event) || is_unseen_graph(order, event))
    lanes_join_all(lanes, &lane->clock);
  if (event->op == OP_LAUNCH) record_launch_events(order, lane, event, true);
  if (transfer_blocking(event) == BLOCKS_FOR_EARLIER_WORK)
    lanes_host_learns(lanes, &lane->clock, VIEW_UNSTALLED, (Reliance){event->site, stall});
  position->epoch = (Epoch){lane->index, lane->ticks + 1};
  position->may_be_held =
      !clock_covers(&lanes->host, (Epoch){lane->index, lane->last_host_function}, VIEW_PROMISED);
}

static void finish_work(Order *order, const Event *event, Reliance wait) {
  Lanes *lanes = &order->lanes;
  Lane *lane = lanes_of(lanes, event->stream);
  lane_tick(lane);
  lanes_publish(lanes, event->stream);
  if (event->op == OP_LAUNCH) record_launch_events(order, lane, event, false);
  if (event->op == OP_HOST_FUNCTION) queue_host_function(order, lane, event, wait);
  if (event->op == OP_GRAPH_LAUNCH) {
    clock_assign(clock_for(order->snapshots, event->handle), &lane->clock);
    pass_graph_nodes(order, lane, event, true);
  }
  if (is_barrier(order, event))
    lanes->host_version += clock_join(&lanes->barrier, &lane->clock, VIEW_UNSTALLED);
  if (is_unseen_graph(order, event)) lanes_host_learns(lanes, &lane->clock, VIEW_UNSTALLED, wait);
  Blocking blocking = transfer_blocking(event);
  if (blocking >= BLOCKS_IN_PRACTICE)
    lanes_host_learns(lanes, &lane->clock,
                      blocking == BLOCKS_IN_PRACTICE ? VIEW_PRACTICE : VIEW_UNSTALLED, wait);
}

void order_skim(Order *order, const Event *event) {
  order->has_gates |= event->op == OP_STREAM_MEMORY_OP ||
                      (event->op == OP_STREAM_WAIT_EVENT && is_foreign(order, event->handle));
  order->has_host_functions |= event->op == OP_HOST_FUNCTION;
  if (event->op == OP_EVENT_CREATE) clock_clear(clock_for(order->snapshots, event->handle));
  if (event->op == OP_EVENT_DESTROY)
    g_hash_table_remove(order->snapshots, GSIZE_TO_POINTER(event->handle));
}

void order_leave(Order *order, const Event *event, uint32_t stall) {
  Lanes *lanes = &order->lanes;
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
      lanes_host_learns(lanes, &lanes_begin(lanes, event->stream)->clock, VIEW_UNSTALLED, wait);
      break;
    case OP_EVENT_SYNC:
    case OP_EVENT_QUERY:
      host_waits(order, event->handle, wait);
      break;
    case OP_CONTEXT_SYNC:
      lanes_host_learns_context(lanes, event->stream, VIEW_UNSTALLED, wait);
      break;
    case OP_FREE:
      lanes_host_learns_context(lanes, 0, VIEW_PRACTICE, wait);
      break;
    case OP_STREAM_DESTROY:
      lanes_destroy(lanes, event->stream);
      break;
    default:
      order_skim(order, event);
  }
}

const Clock *order_host(const Order *order) {
  return &order->lanes.host;
}

Reliance order_reliance(const Order *order, Epoch epoch, View view) {
  return lanes_reliance(&order->lanes, epoch, view);
}
