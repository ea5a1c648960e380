// Races with graphs that hold others, or are edited. These run on the test driver only.
#include "client.h"

static MemsetNode bytes_at(size_t offset) {
  return (MemsetNode){.dst = device + offset, .element_size = 1, .width = 8, .height = 1};
}

// It sets eight bytes, in the node `*node`.
static CUgraph setting(size_t offset, AnyNode **node) {
  CUgraph graph;
  MemsetNode set = bytes_at(offset);
  CHECK(cuGraphCreate(&graph, 0));
  CHECK(cuGraphAddMemsetNode(node, graph, NULL, 0, &set, context));
  return graph;
}

static CUgraph holding(CUgraph child, AnyNode **node) {
  CUgraph graph;
  CHECK(cuGraphCreate(&graph, 0));
  CHECK(cuGraphAddChildGraphNode(node, graph, NULL, 0, child));
  return graph;
}

static CUgraph instantiated(CUgraph graph) {
  CUgraph exec;
  CHECK(cuGraphInstantiateWithFlags(&exec, graph, 0));
  return exec;
}

SCENARIO(a_child_of_a_child) {
  AnyNode *node;
  CHECK(cuGraphLaunch(instantiated(holding(holding(setting(0, &node), &node), &node)), stream));
  CHECK(cuMemsetD8Async(device + 8, 0, 8, other_stream));
  CHECK(cuMemsetD8Async(device + 7, 0, 1, other_stream));  // expect: stream-race
}

SCENARIO(children_with_an_edge) {
  AnyNode *first, *second;
  CUgraph graph = holding(setting(0, &second), &first), later = setting(4, &second);
  CHECK(cuGraphAddChildGraphNode(&second, graph, &first, 1, later));
  CHECK(cuGraphLaunch(instantiated(graph), stream));
}

SCENARIO(children_without_an_edge) {
  AnyNode *node;
  CUgraph graph = holding(setting(0, &node), &node), beside = setting(4, &node), exec;
  CHECK(cuGraphAddChildGraphNode(&node, graph, NULL, 0, beside));
  CHECK(cuGraphInstantiateWithFlags(&exec, graph, 0));  // expect: stream-race
  CHECK(cuGraphLaunch(exec, stream));
}

SCENARIO(an_edited_node_moves) {
  AnyNode *node;
  CUgraph exec = instantiated(setting(0, &node));
  MemsetNode moved = bytes_at(64);
  CHECK(cuGraphExecMemsetNodeSetParams(exec, node, &moved, context));
  CHECK(cuGraphLaunch(exec, stream));
  CHECK(cuMemsetD8Async(device, 0, 8, other_stream));
  CHECK(cuMemsetD8Async(device + 64, 0, 8, other_stream));  // expect: stream-race
}

SCENARIO(an_edit_leaves_earlier_launches_alone) {
  AnyNode *node, *inner, moved = {DRIVER_GRAPH_NODE_TYPE_MEMSET, .set = bytes_at(64)};
  CUgraph exec = instantiated(holding(setting(0, &inner), &node));
  CHECK(cuGraphLaunch(exec, stream));
  CHECK(cuGraphExecNodeSetParams(exec, inner, &moved));
  CHECK(cuMemsetD8Async(device + 64, 0, 8, other_stream));
  CHECK(cuStreamSynchronize(other_stream));
  CHECK(cuGraphLaunch(exec, stream));
  CHECK(cuMemsetD8Async(device, 0, 8, other_stream));  // expect: stream-race
}

SCENARIO(a_child_is_replaced) {
  AnyNode *node, *inner;
  CUgraph exec = instantiated(holding(setting(0, &inner), &node));
  CHECK(cuGraphExecChildGraphNodeSetParams(exec, node, setting(64, &inner)));
  CHECK(cuGraphLaunch(exec, stream));
  CHECK(cuMemsetD8Async(device, 0, 8, other_stream));
  CHECK(cuMemsetD8Async(device + 64, 0, 8, other_stream));  // expect: stream-race
}

SCENARIO(a_node_stays_disabled_through_an_update) {
  AnyNode *node;
  CUgraph graph = setting(0, &node), exec = instantiated(graph);
  CHECK(cuGraphNodeSetEnabled(exec, node, 0));
  CHECK(cuGraphExecUpdate_v2(exec, graph, NULL));
  CHECK(cuGraphLaunch(exec, stream));
  CHECK(cuMemsetD8Async(device, 0, 8, other_stream));
  CHECK(cuStreamSynchronize(other_stream));
  CHECK(cuGraphNodeSetEnabled(exec, node, 1));
  CHECK(cuGraphLaunch(exec, stream));
  CHECK(cuMemsetD8Async(device, 0, 8, other_stream));  // expect: stream-race
}

SCENARIO(unjudged_with_a_disabled_node_of_another_graph) {
  AnyNode *node, *twin;
  CUgraph exec = instantiated(setting(0, &node));
  CHECK(cuGraphNodeSetEnabled(exec, node, 0));
  CHECK(cuGraphExecUpdate_v2(exec, setting(0, &twin), NULL));
  CHECK(cuGraphLaunch(exec, stream));
  CHECK(cuMemsetD8Async(device, 0, 8, other_stream));
}

SCENARIO(unjudged_with_an_edited_node_of_another_graph) {
  AnyNode *node, *twin;
  CUgraph exec = instantiated(setting(0, &node));
  MemsetNode moved = bytes_at(64);
  CHECK(cuGraphExecUpdate_v2(exec, setting(0, &twin), NULL));
  CHECK(cuGraphExecMemsetNodeSetParams(exec, node, &moved, context));
  CHECK(cuGraphLaunch(exec, stream));
  CHECK(cuMemsetD8Async(device, 0, 8, other_stream));
}

SCENARIO(a_second_stream_after_many_launches) {
  AnyNode *node;
  CUgraph exec = instantiated(setting(0, &node));
  REPEAT(launch, 200) {
    CHECK(cuStreamSynchronize(stream));
    CHECK(cuGraphLaunch(exec, stream));
  }
  CHECK(cuMemsetD8Async(device, 0, 8, other_stream));  // expect: stream-race
}
