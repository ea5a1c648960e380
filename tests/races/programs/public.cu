// Races from public trackers, rebuilt small; see suite.cuh.
#include "suite.cuh"

__global__ void add_parts(const float *parts, int count, int size, float *sum) {
  for (int i = thread_index(); i < size; i += blockDim.x * gridDim.x) {
    float total = 0;
    for (int part = 0; part < count; part++) total += parts[part * size + i];
    sum[i] = total;
  }
}

struct Conditions {
  const float *gains, *pedestals;
};
__global__ void calibrate(Conditions conditions, float *hits, int count) {
  int i = thread_index();
  if (i < count) hits[i] = (hits[i] - conditions.pedestals[i % 64]) * conditions.gains[i % 64];
}

struct Gemm {
  int rows, columns;
  const float *input;
  float *output;
  int *semaphores;
};
__global__ void split_k(Gemm gemm) {
  int tile = blockIdx.x, i = tile * gemm.columns + threadIdx.x;
  if (tile < gemm.rows) gemm.output[i] += gemm.input[i];
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(gemm.semaphores + tile, 1);
}

// torch/cutorch#222: one event is recorded on each stream in turn, so only the last is awaited.
CASE(pair_one_event_for_several_streams) {
  float *parts = device(), *sum = device();
  cudaStream_t three;
  cudaStreamCreateWithFlags(&three, cudaStreamNonBlocking);
  float *part = parts + N / 2;
  for (cudaStream_t stream : {one, two}) {
    fill<<<BLOCKS / 2, THREADS, 0, stream>>>(part, 1);
    cudaEventRecord(ready, stream);
    if (fixed) cudaStreamWaitEvent(three, ready);
    part -= N / 2;
  }
  cudaStreamWaitEvent(three, ready);
  add_parts<<<8, THREADS, 0, three>>>(parts, 2, N / 2, sum);  // expect: stream-race
}

// cms-patatrack/pixeltrack-standalone#202: the upload's event is never recorded, so it is "done".
CASE(pair_event_never_recorded) {
  float *table = device(), *hits = device(), *host = pinned();
  cudaEvent_t uploaded;
  cudaEventCreateWithFlags(&uploaded, cudaEventDisableTiming);
  cudaMemcpyAsync(table, host, 128 * sizeof(float), cudaMemcpyHostToDevice, one);
  if (fixed) cudaEventRecord(uploaded, one);
  if (cudaEventQuery(uploaded) != cudaSuccess) cudaStreamWaitEvent(two, uploaded);
  cudaGetLastError();
  calibrate<<<BLOCKS, THREADS, 0, two>>>({table, table + 64}, hits, N);  // expect: stream-race
}

// rapidsai/rmm#2156: a "synchronous" allocation is only queued, and is freed on another stream.
CASE(pair_freed_before_allocated) {
  void *memory;
  cudaMallocAsync(&memory, 256, cudaStreamLegacy);
  if (fixed) cudaStreamSynchronize(cudaStreamLegacy);
  cudaFreeAsync(memory, one);  // expect: stream-race
}

// NVlabs/cuda-oxide#619: a buffer is dropped on the stream that made it, not on its last user's.
CASE(pair_dropped_on_the_allocating_stream) {
  float *buffer, *host = pinned();
  cudaMallocAsync(&buffer, BYTES, one);
  cudaStreamSynchronize(one);
  cudaMemcpyAsync(host, buffer, BYTES, cudaMemcpyDeviceToHost, two);
  if (fixed) cudaStreamSynchronize(two);
  cudaFreeAsync(buffer, one);  // expect: stream-race
}

// NVIDIA/cutlass#214: the workspace is cleared on the default stream.
CASE(pair_workspace_cleared_on_default_stream) {
  Gemm gemm = {BLOCKS, THREADS, device(), device(), reinterpret_cast<int *>(device())};
  cudaMemsetAsync(gemm.semaphores, 0, BLOCKS * sizeof(int), fixed ? one : nullptr);
  split_k<<<BLOCKS, THREADS, 0, one>>>(gemm);  // expect: stream-race
}

// ggml-org/llama.cpp#27572: the next micro-batch is uploaded over an input that a graph still
// reads.
CASE(pair_input_of_a_running_graph) {
  float *inputs = device(), *out = device(), *host = pinned();
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal);
  scale<<<BLOCKS / 2, THREADS, 0, one>>>(inputs + N / 2, out);
  cudaStreamEndCapture(one, &graph);
  cudaGraphInstantiate(&exec, graph);
  for (int batch = 0; batch < 3; batch++) {
    if (fixed) cudaStreamSynchronize(one);
    cudaStream_t mine = cudaStreamPerThread;
    float *batch_place = inputs + N / 2;
    cudaMemcpyAsync(batch_place, host, BYTES / 2, cudaMemcpyDefault, mine);  // expect: stream-race
    cudaStreamSynchronize(mine);
    cudaGraphLaunch(exec, one);
  }
}
