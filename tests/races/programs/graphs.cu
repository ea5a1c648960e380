// Graphs that hold others, or are edited, and ranges late in a run; see suite.cuh.
#include "suite.cuh"

static cudaGraph_t filling(float *out) {
  cudaGraph_t graph;
  cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal);
  fill<<<BLOCKS, THREADS, 0, one>>>(out, 1);
  cudaStreamEndCapture(one, &graph);
  return graph;
}

static cudaGraphNode_t first_node(cudaGraph_t graph) {
  cudaGraphNode_t node;
  size_t count = 1;
  cudaGraphGetNodes(graph, &node, &count);
  return node;
}

static cudaGraph_t holding(cudaGraph_t child) {
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphCreate(&graph, 0);
  cudaGraphAddChildGraphNode(&node, graph, nullptr, 0, child);
  return graph;
}

static cudaGraphExec_t instantiated(cudaGraph_t graph) {
  cudaGraphExec_t exec;
  cudaGraphInstantiate(&exec, graph);
  return exec;
}

CASE(pair_child_graph) {
  float *a = device(), *b = device();
  launch_once(holding(holding(filling(a))), one);
  if (fixed) order(one, two);
  scale<<<1, THREADS, 0, two>>>(a + 1024, b);  // expect: stream-race
}

CASE(pair_replaced_child) {
  float *a = device(), *b = device(), *out = device();
  cudaGraph_t graph = holding(filling(a));
  cudaGraphExec_t exec = instantiated(graph);
  cudaGraphExecChildGraphNodeSetParams(exec, first_node(graph), filling(b));
  cudaGraphLaunch(exec, one);
  scale<<<BLOCKS, THREADS, 0, two>>>(fixed ? a : b, out);  // expect: stream-race
}

CASE(pair_edited_kernel) {
  float *a = device(), *b = device(), *out = device(), value = 2;
  cudaGraph_t graph = filling(a);
  cudaGraphExec_t exec = instantiated(graph);
  void *arguments[] = {&b, &value};
  cudaKernelNodeParams edit = {(void *)fill, BLOCKS, THREADS, 0, arguments};
  cudaGraphExecKernelNodeSetParams(exec, first_node(graph), &edit);
  cudaGraphLaunch(exec, one);
  scale<<<BLOCKS, THREADS, 0, two>>>(fixed ? a : b, out);  // expect: stream-race
}

CASE(pair_edited_copy) {
  float *a = device(), *b = device(), *from = device(), *out = device();
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphCreate(&graph, 0);
  cudaGraphAddMemcpyNode1D(&node, graph, nullptr, 0, a, from, BYTES, cudaMemcpyDeviceToDevice);
  cudaGraphExec_t exec = instantiated(graph);
  cudaGraphExecMemcpyNodeSetParams1D(exec, node, b, from, BYTES, cudaMemcpyDeviceToDevice);
  cudaGraphLaunch(exec, one);
  scale<<<BLOCKS, THREADS, 0, two>>>(fixed ? a : b, out);  // expect: stream-race
}

CASE(pair_disabled_node) {
  float *a = device(), *out = device();
  cudaGraph_t graph = filling(a);
  cudaGraphExec_t exec = instantiated(graph);
  cudaGraphNodeSetEnabled(exec, first_node(graph), !fixed);
  cudaGraphLaunch(exec, one);
  scale<<<BLOCKS, THREADS, 0, two>>>(a, out);  // expect: stream-race
}

CASE(pair_managed_result_read_at_once) {
  float *result;
  cudaMallocManaged(&result, BYTES);
  fill<<<BLOCKS, THREADS, 0, one>>>(result, 1);  // expect: stream-race
  if (fixed) cudaStreamSynchronize(one);
  if (result[0] < 0) puts("negative");
}
