// The last steps of a sum rely on lockstep, over warpSize.
// prints: 3443635230
#include "../../harness.cuh"

__device__ void finish(volatile int *s, int t) {
  s[t] += s[t + 32];  // expect: wave
  s[t] += s[t + 16];
  s[t] += s[t + 8];
  s[t] += s[t + 4];
  s[t] += s[t + 2];
  s[t] += s[t + 1];
}

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  __shared__ int s[256];
  int t = threadIdx.x;
  s[t] = in[i];
  __syncthreads();
  for (int d = blockDim.x / 2; d > warpSize; d >>= 1) {
    if (t < d) s[t] += s[t + d];
    __syncthreads();
  }
  if (t < warpSize) finish(s, t);
  if (t == 0) out[blockIdx.x] = s[0];
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 256, 256>>>(in, out); });
}
