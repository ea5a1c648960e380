// Packs one bit for each thread into 32-bit words.
#include <cstdint>

#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  uint32_t word = __ballot_sync(~0u, in[i] > 500);  // expect: wave-ballot critical
  if ((i & 31) == 0) out[i >> 5] = word;            // expect: wave-index
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
