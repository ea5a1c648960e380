// A helper returns the ballot as a word.
// prints: 473513225
#include "../../harness.cuh"

static __device__ __forceinline__ unsigned int vote(bool keep) {
  return __ballot_sync(0xffffffffu, keep);  // expect: wave
}

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned int bits = vote(in[i] % 3 == 0);
  if (i % 32 == 0) out[i / 32] = (int)bits;
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
