// Uses the calls of CUDA 8.
// prints: 2640103360
#include "../../harness.cuh"

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int first = __shfl(in[i], 0);          // expect: wave
  out[i] = first + __any(in[i] > 1000);  // expect: wave
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
