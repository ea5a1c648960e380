// Subtracts the value one lane down.
// prints: 2342035192
#include "../../harness.cuh"

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int before = __shfl_up_sync(0xffffffff, in[i], 1);  // expect: wave
  out[i] = in[i] - before;
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
