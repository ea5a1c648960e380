// Swaps neighbours, and hashes with 31 and 5.
// prints: 2335026054
#include "../../harness.cuh"

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned v = __shfl_xor_sync(0xffffffff, in[i], 1);
  out[i] = (v * 31 + (v >> 5) + v % 32) & 0xffffffff;
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
