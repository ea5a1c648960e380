// Counts the lanes that took a branch.
// prints: 3522883728
#include "../../harness.cuh"

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (in[i] & 1) {
    unsigned active = __activemask();  // expect: wave
    out[i] = __popc(active);
  }
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
