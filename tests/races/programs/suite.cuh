// What the CUDA C++ programs of the suite share. Each `pair_` function races at its marked line,
// unless the program runs with `--fixed`. Each `clean_` function looks like a race, and is none.
// Any other argument names the only function to run.
#pragma once

#include <cstdio>
#include <cstring>
#include <initializer_list>
#include <vector>

constexpr int N = 1 << 16, THREADS = 256, BLOCKS = N / THREADS;
constexpr size_t BYTES = N * sizeof(float);
static bool fixed;
static cudaStream_t one, two;  // neither orders with the legacy stream
static cudaEvent_t ready;

__device__ int thread_index() {
  return blockIdx.x * blockDim.x + threadIdx.x;
}
__global__ void fill(float *out, float value) {
  out[thread_index()] = value;
}
__global__ void scale(const float *in, float *out) {
  out[thread_index()] = 2 * in[thread_index()];
}

static float *device() {
  float *memory;
  cudaMalloc(&memory, BYTES);
  return memory;
}
static float *pinned() {
  float *memory;
  cudaMallocHost(&memory, BYTES);
  memset(memory, 0, BYTES);
  return memory;
}
static void order(cudaStream_t first, cudaStream_t second) {
  cudaEventRecord(ready, first);
  cudaStreamWaitEvent(second, ready);
}
static void launch_once(cudaGraph_t graph, cudaStream_t stream) {
  cudaGraphExec_t exec;
  cudaGraphInstantiate(&exec, graph);
  cudaGraphLaunch(exec, stream);
}

struct Case {
  const char *name;
  void (*run)();
};
static std::vector<Case> cases;

#define CASE(name)                                                         \
  static void name();                                                      \
  static const bool added_##name = (cases.push_back({#name, name}), true); \
  static void name()

int main(int argc, char **argv) {
  const char *only = nullptr;
  for (int i = 1; i < argc; i++) {
    if (strcmp(argv[i], "--fixed") == 0)
      fixed = true;
    else
      only = argv[i];
  }
  cudaStreamCreateWithFlags(&one, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&two, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&ready, cudaEventDisableTiming);
  for (const auto &each : cases) {
    if (only && strcmp(only, each.name) != 0) continue;
    each.run();
    cudaDeviceSynchronize();
    if (cudaError_t error = cudaGetLastError()) {
      fprintf(stderr, "%s: %s\n", each.name, cudaGetErrorString(error));
      return 3;
    }
  }
}
