// Only the lower half of each warp votes.
// prints: 654033392
#include "../../harness.cuh"

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if ((threadIdx.x & 31) < 16) out[i] = __all_sync(0x0000ffff, in[i] > 30);  // expect: wave
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
