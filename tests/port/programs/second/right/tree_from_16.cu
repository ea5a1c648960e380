// A tree sum of 32 values, with barriers.
// prints: 2796485118
#include "../../harness.cuh"

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  __shared__ int s[32];
  s[threadIdx.x] = in[i];
  __syncthreads();
  for (int offset = 16; offset > 0; offset >>= 1) {
    if (threadIdx.x < offset) s[threadIdx.x] += s[threadIdx.x + offset];
    __syncthreads();
  }
  if (threadIdx.x == 0) out[blockIdx.x] = s[0];
}

int main() {
  return run([](const int *in, int *out) { k<<<32, 32>>>(in, out); });
}
