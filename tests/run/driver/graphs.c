// Graphs of memsets, children and captured kernels. They do no work, and an edit changes nothing.
#include <stdlib.h>
#include <string.h>

#include "model.h"

int cuGraphCreate(CUgraph *graph, unsigned flags) {
  static CUgraph newest;  // the driver owns them, so a client that drops one leaks nothing
  *graph = calloc(1, sizeof **graph);
  (*graph)->older = __atomic_exchange_n(&newest, *graph, __ATOMIC_RELAXED);
  return 0;
}

static int add_node(AnyNode **added, CUgraph graph, AnyNode *const *after, size_t count,
                    AnyNode node) {
  if (graph->node_count == MAX_NODES || graph->edge_count + count > MAX_NODES) return INVALID_VALUE;
  *added = &graph->nodes[graph->node_count++];
  **added = node;
  for (size_t i = 0; i < count; i++) {
    graph->from[graph->edge_count] = after[i];
    graph->to[graph->edge_count++] = *added;
  }
  return 0;
}

void capture_kernel(CUgraph graph, CUfunction function) {
  AnyNode node = {DRIVER_GRAPH_NODE_TYPE_KERNEL,
                  .kernel = {(uintptr_t)function, {1, 1, 1}, .block = {1, 1, 1}}};
  add_node(&graph->last, graph, (AnyNode *[]){graph->last}, graph->last != NULL, node);
}

int cuStreamGetCaptureInfo_v2(CUstream stream, int *status, uint64_t *id, CUgraph *graph,
                              AnyNode ***last, size_t *count) {
  *graph = resolve(stream)->capture;
  *status = *graph != NULL;
  *last = *graph ? &(*graph)->last : NULL;
  *count = *graph && (*graph)->last;
  return 0;
}

int cuGraphAddMemsetNode(AnyNode **added, CUgraph graph, AnyNode *const *after, size_t count,
                         const MemsetNode *set, CUcontext context) {
  return add_node(added, graph, after, count,
                  (AnyNode){DRIVER_GRAPH_NODE_TYPE_MEMSET, .set = *set});
}

int cuGraphAddChildGraphNode(AnyNode **added, CUgraph graph, AnyNode *const *after, size_t count,
                             CUgraph child) {
  return add_node(added, graph, after, count,
                  (AnyNode){DRIVER_GRAPH_NODE_TYPE_GRAPH, .child = child});
}

int cuGraphAddNode(AnyNode **added, CUgraph graph, AnyNode *const *after, size_t count,
                   const AnyNode *node) {
  return add_node(added, graph, after, count, *node);
}

int cuGraphGetNodes(CUgraph graph, AnyNode **nodes, size_t *count) {
  *count = graph->node_count;
  for (size_t i = 0; nodes && i < *count; i++) nodes[i] = &graph->nodes[i];
  return 0;
}

int cuGraphGetEdges(CUgraph graph, AnyNode **from, AnyNode **to, size_t *count) {
  *count = graph->edge_count;
  if (from) memcpy(from, graph->from, *count * sizeof(void *));
  if (to) memcpy(to, graph->to, *count * sizeof(void *));
  return 0;
}

int cuGraphNodeGetType(AnyNode *node, int *type) {
  *type = node->type;
  return 0;
}

int cuGraphKernelNodeGetParams_v2(AnyNode *node, KernelNode *kernel) {
  *kernel = node->kernel;
  return 0;
}

int cuGraphMemsetNodeGetParams(AnyNode *node, MemsetNode *set) {
  *set = node->set;
  return 0;
}

int cuGraphChildGraphNodeGetGraph(AnyNode *node, CUgraph *child) {
  *child = node->child;
  return 0;
}

int cuGraphExecUpdate_v2(CUgraph exec, CUgraph graph, void *result) {
  return 0;
}

int cuGraphExecMemsetNodeSetParams(CUgraph exec, AnyNode *node, const MemsetNode *set,
                                   CUcontext context) {
  return 0;
}

int cuGraphExecChildGraphNodeSetParams(CUgraph exec, AnyNode *node, CUgraph child) {
  return 0;
}

int cuGraphExecNodeSetParams(CUgraph exec, AnyNode *node, AnyNode *becomes) {
  return 0;
}

int cuGraphNodeSetEnabled(CUgraph exec, AnyNode *node, unsigned enabled) {
  return 0;
}
