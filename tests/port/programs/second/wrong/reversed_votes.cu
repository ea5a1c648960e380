// Finds the last voter by its leading zeros.
// prints: 3663903616
#include "../../harness.cuh"

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int votes = __ballot_sync(0xffffffff, in[i] < 300);  // expect: wave
  out[i] = 31 - __clz(votes);
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
