// Finds each warp's first multiple of 7.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int first = __ffs(__ballot_sync(~0u, in[i] % 7 == 0));  // expect: wave-ballot critical
  if (threadIdx.x % 32 == 0) out[i / 32] = first;         // expect: wave-index
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
