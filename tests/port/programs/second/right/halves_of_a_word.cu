// Splits 64-bit products.
// prints: 2662567015
#include "../../harness.cuh"

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned long long p = in[i] * 0x9e3779b97f4aull;
  unsigned mask = 0xffffffff, low = p & mask, high = p >> 32;
  for (int shift = 16; shift > 0; shift >>= 1) low ^= low >> shift;
  out[i] = high + (low & 1) + (threadIdx.x & 31);
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
