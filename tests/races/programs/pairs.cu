// Racy and fixed pairs in CUDA C++; see suite.cuh.
#include "suite.cuh"

struct Batch {
  int size;
  float *inputs;
  float *outputs;
};

extern "C" __global__ void scale_plain(float *in, float *out) {
  out[thread_index()] = 2 * in[thread_index()];
}
__global__ void scale_batch(Batch batch) {
  if (thread_index() < batch.size) batch.outputs[thread_index()] = batch.inputs[thread_index()];
}
__global__ void add_one_from(float *data, int offset) {
  data[offset + thread_index()] += 1;
}
__global__ void count(float *total) {
  atomicAdd(total, 1.0f);
}

// A kernel on a pool stream, its consumer on the current one (vLLM).
CASE(pair_read_after_write) {
  float *a = device(), *b = device();
  fill<<<BLOCKS, THREADS, 0, one>>>(a, 1);
  if (fixed) order(one, two);
  scale<<<BLOCKS, THREADS, 0, two>>>(a, b);  // expect: stream-race
}

// A bucket rewritten while the reduction stream still reads it (DeepSpeed).
CASE(pair_write_after_read) {
  float *bucket = device(), *reduced = device();
  fill<<<BLOCKS, THREADS, 0, one>>>(bucket, 1);
  order(one, two);
  scale<<<BLOCKS, THREADS, 0, two>>>(bucket, reduced);
  if (fixed) order(two, one);
  fill<<<BLOCKS, THREADS, 0, one>>>(bucket, 2);  // expect: stream-race
}

CASE(pair_memset_and_kernel) {
  float *a = device();
  cudaMemsetAsync(a, 0, BYTES, one);
  if (fixed) cudaStreamSynchronize(one);
  fill<<<BLOCKS, THREADS, 0, two>>>(a, 2);  // expect: stream-race
}

CASE(pair_overlapping_copies) {
  float *a = device(), *host = pinned();
  float *second_half = a + N / 2 - (fixed ? 0 : 1);
  cudaMemcpyAsync(a, host, BYTES / 2, cudaMemcpyHostToDevice, one);
  cudaMemcpyAsync(second_half, host, BYTES / 2, cudaMemcpyDefault, two);  // expect: stream-race
}

CASE(pair_download_too_early) {
  float *a = device(), *host = pinned();
  fill<<<BLOCKS, THREADS, 0, one>>>(a, 1);
  cudaEventRecord(ready, one);
  if (fixed) cudaEventSynchronize(ready);
  cudaMemcpyAsync(host, a, BYTES, cudaMemcpyDeviceToHost, two);  // expect: stream-race
}

CASE(pair_event_recorded_too_early) {
  float *a = device(), *b = device();
  cudaEventRecord(ready, one);
  fill<<<BLOCKS, THREADS, 0, one>>>(a, 1);
  if (fixed) cudaEventRecord(ready, one);
  cudaStreamWaitEvent(two, ready);
  scale<<<BLOCKS, THREADS, 0, two>>>(a, b);  // expect: stream-race
}

CASE(pair_wait_before_record) {
  float *a = device(), *b = device();
  fill<<<BLOCKS, THREADS, 0, one>>>(a, 1);
  if (!fixed) cudaStreamWaitEvent(two, ready);
  cudaEventRecord(ready, one);
  if (fixed) cudaStreamWaitEvent(two, ready);
  scale<<<BLOCKS, THREADS, 0, two>>>(a, b);  // expect: stream-race
}

CASE(pair_wrong_stream_queried) {
  float *a = device(), *b = device();
  fill<<<BLOCKS, THREADS, 0, one>>>(a, 1);
  while (cudaStreamQuery(fixed ? one : two) == cudaErrorNotReady) continue;
  scale<<<BLOCKS, THREADS, 0, two>>>(a, b);  // expect: stream-race
}

// One step of a function forgets the caller's stream (cuDF).
CASE(pair_default_stream_mixed_in) {
  float *a = device(), *b = device();
  cudaStream_t stream = one;
  if (fixed) cudaStreamCreate(&stream);
  fill<<<BLOCKS, THREADS, 0, stream>>>(a, 1);
  scale<<<BLOCKS, THREADS>>>(a, b);  // expect: stream-race
}

CASE(pair_per_thread_stream) {
  float *a = device(), *b = device();
  cudaStream_t blocking;
  cudaStreamCreate(&blocking);
  fill<<<BLOCKS, THREADS, 0, fixed ? cudaStreamLegacy : cudaStreamPerThread>>>(a, 1);
  scale<<<BLOCKS, THREADS, 0, blocking>>>(a, b);  // expect: stream-race
}

// An upload from pageable memory returns before its DMA ends (Intel's LLVM, Rust-CUDA).
CASE(pair_pageable_upload_unfinished) {
  float *a = device(), *b = device();
  static float host[N];
  cudaMemcpy(a, host, BYTES, cudaMemcpyHostToDevice);
  if (fixed) cudaStreamSynchronize(cudaStreamLegacy);
  scale<<<BLOCKS, THREADS, 0, two>>>(a, b);  // expect: stream-race
}

CASE(pair_memset_does_not_wait) {
  float *a = device(), *b = device();
  cudaMemset(a, 0, BYTES);
  if (fixed) cudaDeviceSynchronize();
  scale<<<BLOCKS, THREADS, 0, two>>>(a, b);  // expect: stream-race
}

CASE(pair_pointer_in_struct) {
  float *a = device(), *b = device(), *c = device();
  scale_batch<<<BLOCKS, THREADS, 0, one>>>({N, a, b});
  if (fixed) order(one, two);
  scale_batch<<<BLOCKS, THREADS, 0, two>>>({N, b, c});  // expect: stream-race
}

CASE(pair_no_types_in_name) {
  float *a = device(), *b = device(), *c = device();
  scale_plain<<<BLOCKS, THREADS, 0, one>>>(a, b);
  scale_plain<<<BLOCKS, THREADS, 0, two>>>(fixed ? a : b, c);  // expect: stream-race
}

CASE(pair_used_before_async_allocation) {
  float *a;
  cudaMallocAsync(&a, BYTES, one);
  if (fixed) order(one, two);
  fill<<<BLOCKS, THREADS, 0, two>>>(a, 1);  // expect: stream-race
}

CASE(pair_freed_while_in_use) {
  float *a, *b = device();
  cudaMallocAsync(&a, BYTES, one);
  order(one, two);
  scale<<<BLOCKS, THREADS, 0, two>>>(a, b);
  if (fixed) order(two, one);
  cudaFreeAsync(a, one);  // expect: stream-race
}

// A pinned staging buffer is refilled before its upload ran (cuDF).
CASE(pair_staging_buffer_rewritten) {
  float *a = device(), *host = pinned();
  for (int step = 0; step < 4; step++) {
    for (int i = 0; i < N; i++) host[i] = step;
    cudaMemcpyAsync(a, host, BYTES, cudaMemcpyHostToDevice, one);  // expect: stream-race
    if (fixed) cudaStreamSynchronize(one);
  }
}

CASE(pair_staging_buffer_freed) {
  float *a = device(), *host = pinned();
  cudaMemcpyAsync(a, host, BYTES, cudaMemcpyHostToDevice, one);
  if (fixed) cudaStreamSynchronize(one);
  cudaFreeHost(host);  // expect: stream-race
}

// Right only because an "async" download to pageable memory blocks (cuDF).
CASE(pair_pageable_download_never_awaited) {
  float *a = device();
  static float result;
  fill<<<BLOCKS, THREADS, 0, one>>>(a, 1);
  for (int step = 0; step < 2; step++) {
    cudaMemcpyAsync(&result, a, sizeof result, cudaMemcpyDefault, one);  // expect: stream-race
    if (fixed) cudaStreamSynchronize(one);
    fill<<<BLOCKS, THREADS, 0, one>>>(a, result + 1);
  }
}

CASE(pair_ordered_by_pageable_download) {
  float *a = device(), *b = device();
  static float first;
  fill<<<BLOCKS, THREADS, 0, one>>>(a, 1);
  cudaMemcpyAsync(&first, a, sizeof first, cudaMemcpyDeviceToHost, one);
  if (fixed) order(one, two);
  scale<<<BLOCKS, THREADS, 0, two>>>(a, b);  // expect: stream-race
  cudaStreamSynchronize(one);
}

CASE(pair_graph_and_stream) {
  float *a = device(), *b = device();
  cudaGraph_t graph;
  cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal);
  fill<<<BLOCKS, THREADS, 0, one>>>(a, 1);
  cudaStreamEndCapture(one, &graph);
  launch_once(graph, one);
  if (fixed) order(one, two);
  scale<<<BLOCKS, THREADS, 0, two>>>(a, b);  // expect: stream-race
}

CASE(pair_branches_of_a_graph) {
  float *a = device(), *b = device();
  cudaGraph_t graph;
  cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal);
  order(one, two);
  fill<<<BLOCKS, THREADS, 0, one>>>(a, 1);
  if (fixed) order(one, two);
  scale<<<BLOCKS, THREADS, 0, two>>>(a, b);  // expect: stream-race
  order(two, one);
  cudaStreamEndCapture(one, &graph);
  launch_once(graph, one);
}

CASE(pair_graph_built_by_hand) {
  float *a = device(), *b = device(), one = 1;
  void *fill_arguments[] = {&a, &one}, *scale_arguments[] = {&a, &b};
  cudaKernelNodeParams first = {(void *)fill, BLOCKS, THREADS, 0, fill_arguments};
  cudaKernelNodeParams second = {(void *)scale, BLOCKS, THREADS, 0, scale_arguments};
  cudaGraph_t graph;
  cudaGraphNode_t nodes[2];
  cudaGraphExec_t exec;
  cudaGraphCreate(&graph, 0);
  cudaGraphAddKernelNode(&nodes[0], graph, nullptr, 0, &first);
  cudaGraphAddKernelNode(&nodes[1], graph, nodes, fixed ? 1 : 0, &second);
  cudaGraphInstantiate(&exec, graph);  // expect: stream-race
  cudaGraphLaunch(exec, two);
}

CASE(clean_two_readers) {
  float *a = device(), *b = device(), *c = device();
  scale_batch<<<BLOCKS, THREADS, 0, one>>>({N, a, b});
  scale_plain<<<BLOCKS, THREADS, 0, two>>>(a, c);
}

CASE(clean_halves_of_one_allocation) {
  float *a = device();
  fill<<<BLOCKS / 2, THREADS, 0, one>>>(a, 1);
  fill<<<BLOCKS / 2, THREADS, 0, two>>>(a + N / 2, 2);
}

CASE(clean_chunks_by_offset) {
  float *a = device(), *host = pinned();
  for (int offset = 0; offset < N; offset += N / 2) {
    cudaStream_t stream = offset ? two : one;
    cudaMemcpyAsync(a + offset, host + offset, BYTES / 2, cudaMemcpyHostToDevice, stream);
    add_one_from<<<BLOCKS / 2, THREADS, 0, stream>>>(a, offset);
    cudaMemcpyAsync(host + offset, a + offset, BYTES / 2, cudaMemcpyDeviceToHost, stream);
  }
}

CASE(clean_columns_of_one_matrix) {
  float *a = device(), *host = pinned();
  cudaMemcpy2DAsync(a, 1024, host, 1024, 512, 64, cudaMemcpyHostToDevice, one);
  cudaMemcpy2DAsync(a + 128, 1024, host + 128, 1024, 512, 64, cudaMemcpyHostToDevice, two);
}

CASE(clean_atomic_counters) {
  float *total = device();
  count<<<BLOCKS, THREADS, 0, one>>>(total);
  count<<<BLOCKS, THREADS, 0, two>>>(total);
}

CASE(clean_host_function_refills) {
  float *a = device(), *host = pinned();
  for (int step = 0; step < 4; step++) {
    cudaLaunchHostFunc(
        one, [](void *buffer) { ++*static_cast<float *>(buffer); }, host);
    cudaMemcpyAsync(a, host, BYTES, cudaMemcpyHostToDevice, one);
  }
}

CASE(clean_pool_reuse) {
  for (cudaStream_t stream : {one, two, one, two}) {
    float *a;
    cudaMallocAsync(&a, BYTES, stream);
    fill<<<BLOCKS, THREADS, 0, stream>>>(a, 1);
    cudaFreeAsync(a, stream);
  }
}
