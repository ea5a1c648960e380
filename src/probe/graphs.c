// Records a graph's nodes and edges when it is instantiated, whether captured or built by hand.
#include <stdlib.h>
#include <string.h>

#include "probe/hook_support.h"

enum { MAX_NODES = 1 << 18 };  // in all: some frameworks update their graphs at every step

typedef struct {
  LogGraphNode node;
  ArgumentBuffer arguments;
} NodeRecord;

static _Atomic size_t nodes_recorded;

static LogGraphNode copy_node(uint64_t exec, const Copy3D *copy) {
  ProbeCall call = {0};
  decode_copy_3d(&call, copy);
  const LogCall *sides = &call.record;
  return (LogGraphNode){exec, OP_COPY, sides->dst_kind == MEMORY_ARRAY ? 0 : sides->dst,
                        sides->src_kind == MEMORY_ARRAY ? 0 : sides->src, copy->width};
}

// Of a copy or memset with several rows, only the first is recorded.
static void record_node(uint64_t exec, void *handle) {
  NodeRecord record;
  record.node = (LogGraphNode){.exec = exec, .op = OP_NONE};
  size_t size = sizeof record.node;
  int type = -1;
  KernelNode kernel = {0};
  MemsetNode set = {0};
  Copy3D copy = {0};
  DRIVER_CALL(cuGraphNodeGetType, handle, &type);
  if (type == DRIVER_GRAPH_NODE_TYPE_KERNEL &&
      DRIVER_CALL(cuGraphKernelNodeGetParams_v2, handle, &kernel) == 0) {
    record.node.op = OP_LAUNCH;
    LogGeometry geometry;
    memcpy(geometry.grid, kernel.grid, sizeof kernel.grid);
    memcpy(geometry.block, kernel.block, sizeof kernel.block);
    size += arguments_collect(&record.arguments, kernel.kernel ? kernel.kernel : kernel.function,
                              &geometry, kernel.params, kernel.extra);
  } else if (type == DRIVER_GRAPH_NODE_TYPE_MEMSET &&
             DRIVER_CALL(cuGraphMemsetNodeGetParams, handle, &set) == 0) {
    record.node = (LogGraphNode){exec, OP_MEMSET, set.dst, 0, set.width * set.element_size};
  } else if (type == DRIVER_GRAPH_NODE_TYPE_MEMCPY &&
             DRIVER_CALL(cuGraphMemcpyNodeGetParams, handle, &copy) == 0) {
    record.node = copy_node(exec, &copy);
  }
  log_write(LOG_GRAPH_NODE, &record, size);
}

// The second version also lists edges that carry data, for which it needs room.
static int get_edges(void *graph, void **from, void **to, uint64_t *data, size_t *count) {
  int result = DRIVER_CALL(cuGraphGetEdges_v2, graph, from, to, data, count);
  return result == DRIVER_NOT_SUPPORTED ? DRIVER_CALL(cuGraphGetEdges, graph, from, to, count)
                                        : result;
}

static void record_contents(LogGraph header, void *graph, size_t nodes, size_t edges) {
  void **handles = calloc(nodes + 3 * edges + 1, sizeof *handles);
  if (!handles) return;
  void **from = handles + nodes, **to = from + edges;
  Map indexes = {0};
  header.complete = DRIVER_CALL(cuGraphGetNodes, graph, handles, &nodes) == 0 &&
                    (!edges || get_edges(graph, from, to, (uint64_t *)(to + edges), &edges) == 0);
  for (size_t i = 0; header.complete && i < nodes; i++)
    header.complete = map_put(&indexes, (uintptr_t)handles[i], i);
  log_write(LOG_GRAPH, &header, sizeof header);
  for (size_t i = 0; header.complete && i < nodes; i++) record_node(header.exec, handles[i]);
  for (size_t i = 0; header.complete && i < edges; i++) {
    LogGraphEdge edge = {header.exec, map_get(&indexes, (uintptr_t)from[i]),
                         map_get(&indexes, (uintptr_t)to[i])};
    log_write(LOG_GRAPH_EDGE, &edge, sizeof edge);
  }
  map_clear(&indexes);
  free(handles);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the program nests its graphs
static void record_order(uint64_t exec, void *graph) {
  size_t count = 0;
  void **nodes = DRIVER_CALL(cuGraphGetNodes, graph, NULL, &count) == 0 && count
                     ? calloc(count, sizeof *nodes)
                     : NULL;
  if (!nodes || DRIVER_CALL(cuGraphGetNodes, graph, nodes, &count) != 0) count = 0;
  for (size_t i = 0; i < count; i++) {
    int type = -1;
    void *child = NULL;
    LogGraphOrder order = {exec, 0, GRAPH_WAITS_FOR_VALUE};
    DRIVER_CALL(cuGraphNodeGetType, nodes[i], &type);
    switch (type) {
      case DRIVER_GRAPH_NODE_TYPE_EVENT_RECORD:
        order.kind = GRAPH_RECORDS_EVENT;
        DRIVER_CALL(cuGraphEventRecordNodeGetEvent, nodes[i], &order.event);
        break;
      case DRIVER_GRAPH_NODE_TYPE_WAIT_EVENT:
        order.kind = GRAPH_WAITS_FOR_EVENT;
        DRIVER_CALL(cuGraphEventWaitNodeGetEvent, nodes[i], &order.event);
        break;
      case DRIVER_GRAPH_NODE_TYPE_HOST:
        order.kind = GRAPH_CALLS_HOST;
        break;
      case DRIVER_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
      case DRIVER_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        break;
      case DRIVER_GRAPH_NODE_TYPE_GRAPH:
        if (DRIVER_CALL(cuGraphChildGraphNodeGetGraph, nodes[i], &child) == 0)
          record_order(exec, child);
        continue;
      default:
        continue;
    }
    log_write(LOG_GRAPH_ORDER, &order, sizeof order);
  }
  free(nodes);
}

void graphs_before(ProbeCall *call) {
  (void)call;
}

void graphs_after(ProbeCall *call) {
  if (call->record.head.op != OP_GRAPH_INSTANTIATE || call->record.flags & CALL_FAILED) return;
  uint64_t start = now_ns();
  void *graph = as_pointer(call->record.src);
  LogGraph header = {call->record.handle, call->record.head.value, false};
  size_t nodes = 0, edges = 0;
  if (nodes_recorded < MAX_NODES && DRIVER_CALL(cuGraphGetNodes, graph, NULL, &nodes) == 0 &&
      nodes && get_edges(graph, NULL, NULL, NULL, &edges) == 0 &&
      atomic_fetch_add(&nodes_recorded, nodes) + nodes <= MAX_NODES)
    record_contents(header, graph, nodes, edges);
  else
    log_write(LOG_GRAPH, &header, sizeof header);
  record_order(header.exec, graph);
  attach_overhead(0, now_ns() - start);
}

void graphs_forked(void) {}
