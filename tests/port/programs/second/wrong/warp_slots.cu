// Each warp of warpSize fills a slot; the reader counts in 32s.
// prints: 3154433728
#include "../../harness.cuh"

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  __shared__ int slot[128 / 32];  // expect: wave
  if (threadIdx.x < 4) slot[threadIdx.x] = -1;
  __syncthreads();
  if (threadIdx.x % warpSize == 0) slot[threadIdx.x / warpSize] = in[i];
  __syncthreads();
  out[i] = slot[threadIdx.x >> 5];  // expect: wave
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
