// Each thread sets its own bit of a bitmap.
// prints: 1799251238
#include "../../harness.cuh"

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (in[i] & 1) atomicOr((unsigned *)&out[i >> 5], 1u << (i & 31));
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
