// The usual two-level block reduction.
// prints: 3443635230
#include "../../harness.cuh"

#define WARP_SIZE 32

__inline__ __device__ int warp_sum(int v) {
#pragma unroll
  for (int d = WARP_SIZE / 2; d >= 1; d /= 2)  // expect: wave
    v += __shfl_down_sync(0xffffffff, v, d);
  return v;
}

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  static __shared__ int partial[32];
  int lane = threadIdx.x % warpSize, warp = threadIdx.x / warpSize;
  int v = warp_sum(in[i]);
  if (lane == 0) partial[warp] = v;
  __syncthreads();
  v = threadIdx.x < blockDim.x / warpSize ? partial[lane] : 0;
  if (warp == 0) v = warp_sum(v);
  if (threadIdx.x == 0) out[blockIdx.x] = v;
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 256, 256>>>(in, out); });
}
