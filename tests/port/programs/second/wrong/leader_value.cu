// The first lane with a large value shares it.
// prints: 1238322176
#include "../../harness.cuh"

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int leader = __ffs(__ballot_sync(0xffffffff, in[i] > 600)) - 1;  // expect: wave
  out[i] = __shfl_sync(0xffffffff, in[i], leader);                 // expect: wave
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
