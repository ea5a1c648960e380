// Ranks the even values of each warp.
// prints: 1507191905
#include <cstdint>

#include "../../harness.cuh"

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned lane = threadIdx.x & 0x1f;
  const uint32_t below = (1u << lane) - 1u;
  uint32_t evens = __ballot_sync(0xFFFFFFFFU, in[i] % 2 == 0);  // expect: wave
  out[i] = __popc(evens & below);
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
