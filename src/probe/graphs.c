// Records a graph's nodes and edges when it is instantiated, whether captured or built by hand, and
// each node that is edited afterwards.
// NOLINTBEGIN(misc-no-recursion): as deep as the program nests its graphs
#include <stdlib.h>
#include <string.h>

#include "probe/hook_support.h"

// Some frameworks update their graphs at every step, so nodes share a budget.
enum { FREE_NODES = 1 << 18, NS_PER_NODE = 500 * 1000, UNKNOWN_TYPE = -1 };

typedef struct {
  LogGraphNode node;
  ArgumentBuffer arguments;
} NodeRecord;

static bool afford(size_t nodes) {
  static _Atomic uint64_t first_ns, recorded;
  uint64_t now = now_ns();
  if (!first_ns) first_ns = now;
  if (recorded + nodes > FREE_NODES + (now > first_ns ? now - first_ns : 0) / NS_PER_NODE)
    return false;
  recorded += nodes;
  return true;
}

// Kernels may change such a node, out of our sight.
static bool is_device_updatable(void *handle) {
  uint64_t value[8] = {0};
  return DRIVER_CALL(cuGraphKernelNodeGetAttribute, handle,
                     DRIVER_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, value) == 0 &&
         (uint32_t)value[0];
}

static void read_node(void *handle, AnyNode *node) {
  *node = (AnyNode){.type = UNKNOWN_TYPE};
  int failed = DRIVER_CALL(cuGraphNodeGetType, handle, &node->type);
  if (node->type == DRIVER_GRAPH_NODE_TYPE_KERNEL)
    failed = DRIVER_CALL(cuGraphKernelNodeGetParams_v2, handle, &node->kernel);
  if (node->type == DRIVER_GRAPH_NODE_TYPE_MEMSET)
    failed = DRIVER_CALL(cuGraphMemsetNodeGetParams, handle, &node->set);
  if (node->type == DRIVER_GRAPH_NODE_TYPE_MEMCPY)
    failed = DRIVER_CALL(cuGraphMemcpyNodeGetParams, handle, &node->copy);
  if (node->type == DRIVER_GRAPH_NODE_TYPE_GRAPH)
    failed = DRIVER_CALL(cuGraphChildGraphNodeGetGraph, handle, &node->child);
  if (node->type == DRIVER_GRAPH_NODE_TYPE_EVENT_RECORD)
    failed = DRIVER_CALL(cuGraphEventRecordNodeGetEvent, handle, &node->event);
  if (node->type == DRIVER_GRAPH_NODE_TYPE_WAIT_EVENT)
    failed = DRIVER_CALL(cuGraphEventWaitNodeGetEvent, handle, &node->event);
  if (failed) node->type = UNKNOWN_TYPE;
}

// NULL if there are none. The caller frees them.
static void **list_nodes(void *graph, size_t *count) {
  void **nodes = DRIVER_CALL(cuGraphGetNodes, graph, NULL, count) == 0 && *count
                     ? calloc(*count, sizeof *nodes)
                     : NULL;
  if (nodes && DRIVER_CALL(cuGraphGetNodes, graph, nodes, count) == 0) return nodes;
  free(nodes);
  *count = 0;
  return NULL;
}

static LogGraphNode copy_node(uint64_t exec, const Copy3D *copy) {
  ProbeCall call = {0};
  decode_copy_3d(&call, copy);
  const LogCall *sides = &call.record;
  return (LogGraphNode){exec, OP_COPY, sides->dst_kind == MEMORY_ARRAY ? 0 : sides->dst,
                        sides->src_kind == MEMORY_ARRAY ? 0 : sides->src, copy->width};
}

// Of a copy or memset with several rows, only the first is recorded.
static __attribute__((noinline)) void write_node(LogGraphHandle name, const AnyNode *node) {
  NodeRecord record;
  record.node = (LogGraphNode){.exec = name.exec, .op = OP_NONE};
  size_t size = sizeof record.node;
  const KernelNode *kernel = &node->kernel;
  LogGeometry geometry;
  switch (node->type) {
    case DRIVER_GRAPH_NODE_TYPE_KERNEL:
      record.node.op = OP_LAUNCH;
      memcpy(geometry.grid, kernel->grid, sizeof kernel->grid);
      memcpy(geometry.block, kernel->block, sizeof kernel->block);
      size += arguments_collect(&record.arguments, kernel->kernel ?: kernel->function, &geometry,
                                kernel->params, kernel->extra);
      break;
    case DRIVER_GRAPH_NODE_TYPE_MEMSET:
      record.node = (LogGraphNode){name.exec, OP_MEMSET, node->set.dst, 0,
                                   node->set.width * node->set.element_size};
      break;
    case DRIVER_GRAPH_NODE_TYPE_MEMCPY:
      record.node = copy_node(name.exec, &node->copy);
      break;
    case DRIVER_GRAPH_NODE_TYPE_GRAPH:
      record.node.dst = (uintptr_t)node->child;
      __attribute__((fallthrough));
    case DRIVER_GRAPH_NODE_TYPE_CONDITIONAL:  // the driver doesn't show its bodies
    case UNKNOWN_TYPE:
      record.node.op = OP_GRAPH_LAUNCH;
      break;
    default:
      break;
  }
  log_write(LOG_GRAPH_HANDLE, &name, sizeof name);
  log_write(LOG_GRAPH_NODE, &record, size);
}

static void record_graph(LogGraph header, void *graph);

static void record_node(LogGraphHandle name, AnyNode *node, uint32_t site) {
  if (node->type == DRIVER_GRAPH_NODE_TYPE_KERNEL && is_device_updatable(as_pointer(name.node)))
    node->type = UNKNOWN_TYPE;
  if (node->type == DRIVER_GRAPH_NODE_TYPE_GRAPH)
    record_graph((LogGraph){.exec = (uintptr_t)node->child, .site = site}, node->child);
  write_node(name, node);
}

// The second version also lists edges that carry data, for which it needs room.
static int get_edges(void *graph, void **from, void **to, uint64_t *data, size_t *count) {
  int result = DRIVER_CALL(cuGraphGetEdges_v2, graph, from, to, data, count);
  return result == DRIVER_NOT_SUPPORTED ? DRIVER_CALL(cuGraphGetEdges, graph, from, to, count)
                                        : result;
}

static void record_graph(LogGraph header, void *graph) {
  size_t count = 0, edges = 0;
  void **nodes = list_nodes(graph, &count);
  void **from = nodes && afford(count) && get_edges(graph, NULL, NULL, NULL, &edges) == 0
                    ? calloc(3 * edges + 1, sizeof *from)
                    : NULL;
  header.complete = from && (!edges || get_edges(graph, from, from + edges,
                                                 (uint64_t *)(from + 2 * edges), &edges) == 0);
  Map indexes = {0};
  for (size_t i = 0; header.complete && i < count; i++)
    header.complete = map_put(&indexes, (uintptr_t)nodes[i], i);
  log_write(LOG_GRAPH, &header, sizeof header);
  for (size_t i = 0; header.complete && i < count; i++) {
    AnyNode node;
    read_node(nodes[i], &node);
    record_node((LogGraphHandle){header.exec, (uintptr_t)nodes[i], NODE_ADDED}, &node, header.site);
  }
  for (size_t i = 0; header.complete && i < edges; i++) {
    LogGraphEdge edge = {header.exec, map_get(&indexes, (uintptr_t)from[i]),
                         map_get(&indexes, (uintptr_t)from[edges + i])};
    log_write(LOG_GRAPH_EDGE, &edge, sizeof edge);
  }
  map_clear(&indexes);
  free(from);
  free(nodes);
}

static void record_orders(uint64_t exec, void *graph);

// What orders a graph with other work is logged whatever the budget says.
static void record_order(uint64_t exec, const AnyNode *node) {
  LogGraphOrder order = {exec, 0, GRAPH_WAITS_FOR_VALUE};
  switch (node->type) {
    case DRIVER_GRAPH_NODE_TYPE_EVENT_RECORD:
      order = (LogGraphOrder){exec, node->event, GRAPH_RECORDS_EVENT};
      break;
    case DRIVER_GRAPH_NODE_TYPE_WAIT_EVENT:
      order = (LogGraphOrder){exec, node->event, GRAPH_WAITS_FOR_EVENT};
      break;
    case DRIVER_GRAPH_NODE_TYPE_HOST:
    case DRIVER_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
      order.kind = GRAPH_CALLS_HOST;
      break;
    case DRIVER_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
    case DRIVER_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      break;
    case DRIVER_GRAPH_NODE_TYPE_GRAPH:
      record_orders(exec, node->child);
      return;
    default:
      return;
  }
  log_write(LOG_GRAPH_ORDER, &order, sizeof order);
}

static void record_orders(uint64_t exec, void *graph) {
  size_t count = 0;
  void **nodes = list_nodes(graph, &count);
  for (size_t i = 0; i < count; i++) {
    AnyNode node;
    read_node(nodes[i], &node);
    record_order(exec, &node);
  }
  free(nodes);
}

static void read_edit(Role role, uint64_t given, AnyNode *node) {
  *node = (AnyNode){.type = DRIVER_GRAPH_NODE_TYPE_KERNEL};
  switch (role) {
    case ARG_KERNEL_NODE_V1:
      memcpy(&node->kernel, as_pointer(given), offsetof(KernelNode, kernel));
      break;
    case ARG_KERNEL_NODE:
      node->kernel = *(KernelNode *)as_pointer(given);
      break;
    case ARG_COPY_NODE:
      *node = (AnyNode){DRIVER_GRAPH_NODE_TYPE_MEMCPY, .copy = *(Copy3D *)as_pointer(given)};
      break;
    case ARG_MEMSET_NODE:
      *node = (AnyNode){DRIVER_GRAPH_NODE_TYPE_MEMSET, .set = *(MemsetNode *)as_pointer(given)};
      break;
    case ARG_CHILD_GRAPH:
      *node = (AnyNode){DRIVER_GRAPH_NODE_TYPE_GRAPH, .child = as_pointer(given)};
      break;
    case ARG_RECORDED_EVENT:
      *node = (AnyNode){DRIVER_GRAPH_NODE_TYPE_EVENT_RECORD, .event = given};
      break;
    case ARG_AWAITED_EVENT:
      *node = (AnyNode){DRIVER_GRAPH_NODE_TYPE_WAIT_EVENT, .event = given};
      break;
    default:
      *node = *(AnyNode *)as_pointer(given);
  }
  // The driver reads the kernel only where there is no function; it need not be set otherwise.
  if (node->type == DRIVER_GRAPH_NODE_TYPE_KERNEL && node->kernel.function) node->kernel.kernel = 0;
}

// Each edit takes the graph, the node, and what it becomes.
static void record_edit(const ProbeCall *call) {
  Role role = call->row->roles[2];
  LogGraphHandle name = {call->arguments[0], call->arguments[1], NODE_REPLACED};
  if (role == ARG_ENABLED) {
    name.change = (uint32_t)call->arguments[2] ? NODE_ENABLED : NODE_DISABLED;
    log_write(LOG_GRAPH_HANDLE, &name, sizeof name);
    return;
  }
  AnyNode node;
  read_edit(role, call->arguments[2], &node);
  record_order(name.exec, &node);
  if (!afford(1)) node.type = UNKNOWN_TYPE;
  record_node(name, &node, call->record.head.value);
}

void graphs_before(ProbeCall *call) {
  (void)call;
}

void graphs_after(ProbeCall *call) {
  const LogCall *record = &call->record;
  if (record->flags & CALL_FAILED) return;
  if (record->head.op == OP_GRAPH_EDIT) record_edit(call);
  if (record->head.op != OP_GRAPH_INSTANTIATE) return;
  uint64_t start = now_ns();
  LogGraph header = {record->handle, record->head.value,
                     .is_update = !(call->row->role_set & ROLE_BIT(ARG_NEW_HANDLE))};
  record_graph(header, as_pointer(record->src));
  record_orders(header.exec, as_pointer(record->src));
  attach_overhead(0, now_ns() - start);
}

void graphs_forked(void) {}
// NOLINTEND(misc-no-recursion)
