// Shuffles within groups of 8.
// prints: 4261772272
#include "../../harness.cuh"

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int v = in[i];
  for (int d = 4; d > 0; d >>= 1) v += __shfl_down_sync(0xffffffff, v, d, 8);
  out[i] = __shfl_sync(0xffffffff, v, 0, 8);
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
