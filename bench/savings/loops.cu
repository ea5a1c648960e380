// CUDA C++ loops with stalls, each with a fixed variant. It speaks the protocol of savings.py.
#include <chrono>
#include <cstdio>
#include <cstring>
#include <iostream>
#include <string>
#include <vector>

using Clock = std::chrono::steady_clock;
constexpr int N = 1 << 22, THREADS = 256;
constexpr size_t BYTES = N * sizeof(float);
static float *a, *b, *pinned[2];
static std::vector<float> pageable(N, 1.0f);
static cudaStream_t stream;
static cudaEvent_t used[2];

__global__ void spin(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) continue;
}

__global__ void relax(const float *in, float *out, int rounds) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float value = in[i];
  for (int round = 0; round < rounds; round++) value = 0.5f * value + __sinf(value);
  out[i] = value;
}

static void host_work(int microseconds) {
  auto until = Clock::now() + std::chrono::microseconds(microseconds);
  while (Clock::now() < until) continue;
}

static void cheap_wait(int, bool fixed) {
  spin<<<1, 1, 0, stream>>>(2000000);
  if (!fixed) cudaStreamSynchronize(stream);
}

static void solver_residual(int, bool fixed) {
  for (int sweep = 0; sweep < 4; sweep++) relax<<<1024, THREADS, 0, stream>>>(a, b, 60);
  float residual;
  if (!fixed) cudaMemcpy(&residual, b, sizeof residual, cudaMemcpyDeviceToHost);
}

static void scratch_per_step(int, bool fixed) {
  float *scratch = b;
  host_work(100);
  if (!fixed) cudaMalloc(&scratch, BYTES);
  relax<<<N / THREADS, THREADS, 0, stream>>>(a, scratch, 200);
  if (!fixed) cudaFree(scratch);
}

static void pageable_batches(int step, bool fixed) {
  float *batch = fixed ? pinned[step % 2] : pageable.data();
  if (fixed) cudaEventSynchronize(used[step % 2]);
  host_work(400);
  batch[0] = step;
  if (!fixed) cudaMemcpy(a, batch, BYTES / 4, cudaMemcpyHostToDevice);
  if (fixed) cudaMemcpyAsync(a, batch, BYTES / 4, cudaMemcpyHostToDevice, stream);
  if (fixed) cudaEventRecord(used[step % 2], stream);
  relax<<<N / THREADS, THREADS, 0, stream>>>(a, b, 600);
}

static void weights_sent_again(int, bool fixed) {
  if (!fixed) cudaMemcpyAsync(a, pinned[0], BYTES, cudaMemcpyHostToDevice, stream);
  relax<<<N / THREADS, THREADS, 0, stream>>>(a, b, 400);
}

static void state_via_host(int step, bool fixed) {
  relax<<<N / THREADS, THREADS, 0, stream>>>(a, a, 200 + step % 2);
  if (!fixed) cudaMemcpy(pinned[0], a, BYTES / 4, cudaMemcpyDeviceToHost);
  if (!fixed) cudaMemcpy(a, pinned[0], BYTES / 4, cudaMemcpyHostToDevice);
}

static const struct {
  const char *name;
  void (*step)(int, bool);
  int steps;
} loops[] = {
    {"cheap_wait", cheap_wait, 120},
    {"solver_residual", solver_residual, 2000},
    {"scratch_per_step", scratch_per_step, 120},
    {"pageable_batches", pageable_batches, 120},
    {"weights_sent_again", weights_sent_again, 120},
    {"state_via_host", state_via_host, 300},
};

int main(int argc, char **argv) {
  cudaStreamCreate(&stream);
  cudaMalloc(&a, BYTES);
  cudaMalloc(&b, BYTES);
  for (float *&buffer : pinned) cudaMallocHost(&buffer, BYTES);
  for (cudaEvent_t &event : used) cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  cudaMemcpy(a, pageable.data(), BYTES, cudaMemcpyHostToDevice);
  for (const auto &loop : loops) {
    if (argc != 2 || strcmp(argv[1], loop.name) != 0) continue;
    std::cout << "ready" << std::endl;
    for (std::string variant; std::getline(std::cin, variant);) {
      Clock::time_point start;
      for (int step = -5; step < loop.steps; step++) {
        if (step == 0) cudaDeviceSynchronize();
        if (step == 0) start = Clock::now();
        loop.step(step + 6, variant == "fixed");
      }
      if (cudaDeviceSynchronize() != cudaSuccess) return 3;
      std::chrono::duration<double, std::micro> elapsed = Clock::now() - start;
      std::cout << elapsed.count() / loop.steps << std::endl;
    }
  }
}
