// Order that kernels make with flags in memory. Its marked lines are right, and may be warnings but
// never errors; see suite.cuh.
#include "suite.cuh"

__global__ void produce(float *out, volatile int *flag) {
  out[threadIdx.x] = 1;
  __threadfence_system();
  __syncthreads();
  if (threadIdx.x == 0) *flag = 1;
}
__global__ void consume(const float *in, float *out, volatile int *flag) {
  while (!*flag) continue;
  __threadfence();
  out[threadIdx.x] = in[threadIdx.x];
}

__global__ void await(volatile int *flag) {
  while (!*flag) continue;
  __threadfence();
}

CASE(clean_one_kernel_waits_for_its_stream) {
  float *a = device(), *b = device();
  auto *flag = reinterpret_cast<int *>(device());
  cudaMemset(flag, 0, sizeof *flag);
  cudaDeviceSynchronize();
  produce<<<1, THREADS, 0, one>>>(a, flag);
  await<<<1, 1, 0, two>>>(flag);
  scale<<<1, THREADS, 0, two>>>(a, b);
}

CASE(pair_kernel_awaits_a_flag) {
  float *a = device(), *b = device();
  auto *flag = reinterpret_cast<int *>(device());
  cudaMemset(flag, 0, sizeof *flag);
  cudaDeviceSynchronize();
  produce<<<1, THREADS, 0, one>>>(a, flag);
  if (fixed) order(one, two);
  consume<<<1, THREADS, 0, two>>>(a, b, flag);  // expect: stream-race warning
}

CASE(pair_host_awaits_a_flag) {
  float *a = device(), *b = device();
  auto *flag = reinterpret_cast<volatile int *>(pinned());
  produce<<<1, THREADS, 0, one>>>(a, flag);
  while (!*flag) continue;
  if (fixed) order(one, two);
  scale<<<1, THREADS, 0, two>>>(a, b);  // expect: stream-race warning
}
