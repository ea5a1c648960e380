// Races from public trackers that a fixed rule picked (docs/benchmarks/races.md), rebuilt small;
// see suite.cuh.
#include <thrust/execution_policy.h>
#include <thrust/sort.h>

#include <cstdint>
#include <cub/device/device_scan.cuh>
#include <numeric>

#include "suite.cuh"

static volatile double sink;

__global__ void branch_weights(const float *state, int size, double *weights) {
  double total = 0;
  for (int i = threadIdx.x; i < size; i += blockDim.x) total += state[i] * state[i];
  weights[threadIdx.x] = total;
}

// Each block takes an equal run of all the tiles' steps, and parks the tile that it can't finish.
__global__ void multiply_runs(const float *in, float *out, float *parked, int tiles, int steps) {
  int64_t all = (int64_t)tiles * steps;
  int64_t at = blockIdx.x * all / gridDim.x, end = (blockIdx.x + 1) * all / gridDim.x;
  while (at < end) {
    int tile = at / steps;
    int64_t stop = min(end, (tile + 1) * (int64_t)steps);
    float sum = 0;
    for (; at < stop; at++) sum += in[at % steps * blockDim.x + threadIdx.x];
    (stop % steps ? parked + blockIdx.x * blockDim.x : out + tile * blockDim.x)[threadIdx.x] = sum;
  }
}

__global__ void square_matrix(const double *in, double *out, int size) {
  double sum = 0;
  for (int k = 0; k < size; k++) sum += in[blockIdx.x * size + k] * in[k * size + threadIdx.x];
  out[blockIdx.x * size + threadIdx.x] = sum;
}

__global__ void search(uint32_t *found, const float *table, uint64_t first) {
  uint64_t hash = (first + thread_index()) * 0x9e3779b97f4a7c15;
  for (int round = 0; round < 8; round++) hash = hash * 31 + __float_as_uint(table[hash % N]);
  if (hash > UINT64_MAX / N) return;
  found[atomicInc(found, 62) + 1] = thread_index();
}

struct Context {
  float *field;
  int count;
  float value;
};
__global__ void run_task(const Context *context) {
  if (thread_index() < context->count) context->field[thread_index()] = context->value;
}

__global__ void draw(const float *running_sums, int count, int *picks) {
  float wanted = running_sums[count - 1] * (thread_index() * 40503 % 1000) / 1000;
  int low = 0, high = count - 1;
  while (low < high) {
    int middle = (low + high) / 2;
    if (running_sums[middle] < wanted)
      low = middle + 1;
    else
      high = middle;
  }
  picks[thread_index()] = low;
}

struct Picture {
  const uint8_t *planes[3];
  ptrdiff_t strides[3];
  unsigned width, height;
};
__global__ void motion(Picture now, Picture before, unsigned long long *sum) {
  unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  int change = 0;
  if (x < now.width && y < now.height)
    change = abs(now.planes[0][y * now.strides[0] + x] - before.planes[0][y * now.strides[0] + x]);
  for (int apart = 16; apart; apart /= 2) change += __shfl_down_sync(~0U, change, apart);
  if ((threadIdx.y * blockDim.x + threadIdx.x) % 32 == 0) atomicAdd(sum, change);
}

// NVIDIA-BioNeMo/nvMolKit#55: a scalar is allocated on the default stream, and used on another.
CASE(pair_allocated_on_the_default_stream) {
  int *count, zero = 0;
  cudaMallocAsync(&count, sizeof *count, fixed ? one : nullptr);
  cudaMemcpyAsync(count, &zero, sizeof zero, cudaMemcpyDefault, one);  // expect: stream-race
}

// NVIDIA/cuda-quantum#5375: a few results are copied to a vector, and read before the next wait.
CASE(pair_small_pageable_result) {
  float *state = device();
  auto *sums = reinterpret_cast<double *>(device());
  std::vector<double> weights(4);
  branch_weights<<<1, 4, 0, one>>>(state, 1024, sums);
  cudaMemcpyAsync(weights.data(), sums, 32, cudaMemcpyDeviceToHost, one);  // expect: stream-race
  if (fixed) cudaStreamSynchronize(one);
  fill<<<BLOCKS, THREADS, 0, one>>>(state, weights[2] > 0);
  cudaStreamSynchronize(one);
}

// ggml-org/llama.cpp#9413: a pool that knows of no streams lends one scratch buffer to two.
CASE(pair_one_pool_for_two_streams) {
  float *in = device(), *outs[] = {device(), device()}, *pools[] = {device(), device()};
  for (int part = 0; part < 2; part++) {
    cudaStream_t on = part ? two : one;
    float *parked = pools[fixed ? part : 0];
    multiply_runs<<<132, THREADS, 0, on>>>(in, outs[part], parked, 50, 16);  // expect: stream-race
  }
}

// votca/xtp#391: each product is copied into a new matrix, and nothing waits for the stream.
CASE(pair_large_pageable_results) {
  constexpr int size = 64;
  constexpr size_t bytes = size * size * sizeof(double);
  auto *in = reinterpret_cast<double *>(device()), *out = reinterpret_cast<double *>(device());
  std::vector<std::vector<double>> tensor(3, std::vector<double>(size * size, 1));
  for (auto &matrix : tensor) {
    cudaMemcpyAsync(in, matrix.data(), bytes, cudaMemcpyHostToDevice, one);
    square_matrix<<<size, size, 0, one>>>(in, out, size);
    std::vector<double> product(size * size);
    cudaMemcpyAsync(product.data(), out, bytes, cudaMemcpyDefault, one);  // expect: stream-race
    if (fixed) cudaStreamSynchronize(one);
    matrix = std::move(product);
  }
  for (auto &matrix : tensor) sink = std::accumulate(matrix.begin(), matrix.end(), 0.0);
}

// Genoil/cpp-ethereum#2: kernels put what they find in pinned memory, which is read without a wait.
CASE(pair_results_written_to_pinned_memory) {
  float *table = device();
  uint32_t *found[] = {(uint32_t *)pinned(), (uint32_t *)pinned()};
  cudaStream_t streams[] = {one, two};
  for (uint64_t batch = 0; batch < 6; batch++) {
    int mine = batch % 2, older = 1 - mine;
    cudaStream_t on = streams[mine];
    search<<<BLOCKS, THREADS, 0, on>>>(found[mine], table, batch * N);  // expect: stream-race
    if (!batch) continue;
    if (fixed) cudaStreamSynchronize(streams[older]);
    if (uint32_t count = found[older][0]) sink = count, found[older][0] = 0;
  }
}

// Genesis-Embodied-AI/quadrants#649: a kernel has one buffer for its arguments, on any stream.
CASE(pair_one_argument_buffer) {
  auto *kept = reinterpret_cast<Context *>(device());
  Context tasks[] = {{device(), N, 1}, {device(), N, 2}};
  for (int task = 0; task < 2; task++) {
    cudaStream_t on = task ? two : one;
    Context *buffer = kept;
    if (fixed) cudaMallocAsync(&buffer, sizeof *buffer, on);
    Context *given = &tasks[task];
    cudaMemcpyAsync(buffer, given, sizeof *given, cudaMemcpyDefault, on);  // expect: stream-race
    run_task<<<BLOCKS, THREADS, 0, on>>>(buffer);
    if (fixed) cudaFreeAsync(buffer, on);
  }
}

// sony/nnabla-ext-cuda#188: Thrust sorts on its own stream what the default stream still makes.
CASE(pair_sorted_on_another_stream) {
  float *keys = device();
  fill<<<BLOCKS, THREADS>>>(keys, 1);
  thrust::sort(thrust::cuda::par.on(fixed ? nullptr : one), keys, keys + N);  // expect: stream-race
}

// NVIDIA/raft#1094: CUB's scan isn't given the stream.
CASE(pair_scan_without_its_stream) {
  float *weights = device(), *sums = device(), *scratch = device();
  auto *picks = reinterpret_cast<int *>(device());
  size_t room = BYTES;
  cub::DeviceScan::InclusiveSum(scratch, room, weights, sums, 5000, fixed ? one : nullptr);
  draw<<<BLOCKS, THREADS, 0, one>>>(sums, 5000, picks);  // expect: stream-race
}

// alpaka-group/alpaka#850: a blocking upload may return early, and orders no non-blocking stream.
CASE(pair_blocking_upload_before_a_kernel) {
  float *in = device(), *out = device();
  std::vector<float> values(N, 1);
  if (fixed) {
    cudaMemcpyAsync(in, values.data(), BYTES, cudaMemcpyHostToDevice, one);
    cudaStreamSynchronize(one);
  } else {
    cudaMemcpy(in, values.data(), BYTES, cudaMemcpyHostToDevice);
  }
  scale<<<BLOCKS, THREADS, 0, one>>>(in, out);  // expect: stream-race
  cudaStreamSynchronize(one);
}

// Netflix/vmaf#1583: a sum is cleared on the extractor's stream, and added to on the picture's.
CASE(pair_sum_cleared_on_another_stream) {
  Picture now = {{(uint8_t *)device()}, {512}, 480, 270}, before = now;
  before.planes[0] = (uint8_t *)device();
  auto *sum = reinterpret_cast<unsigned long long *>(device());
  float *host = pinned();
  cudaMemsetAsync(sum, 0, sizeof *sum, fixed ? two : one);
  motion<<<dim3(30, 17), dim3(16, 16), 0, two>>>(now, before, sum);  // expect: stream-race
  order(two, one);
  cudaMemcpyAsync(host, sum, sizeof *sum, cudaMemcpyDeviceToHost, one);
}
