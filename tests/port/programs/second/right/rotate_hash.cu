// Rotates 32-bit words.
// prints: 2162976163
#include <cstdint>

#include "../../harness.cuh"

__device__ uint32_t rotl(uint32_t x, int r) {
  return x << r | x >> (32 - r);
}

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = (rotl(in[i] * 31u, 5) ^ 0xffffffffu) + __popc(in[i]) + __ffs(in[i]);
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
