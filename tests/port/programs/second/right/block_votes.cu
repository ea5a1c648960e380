// Votes of the whole block.
// prints: 1487672960
#include "../../harness.cuh"

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = __syncthreads_count(in[i] > 32) + 32 * (__syncthreads_or(in[i] == 31) != 0);
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
