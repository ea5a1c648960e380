// Keeps its ballot in 64 bits, and follows warpSize.
// prints: 4027040256
#include "../../harness.cuh"

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned long long votes = __ballot_sync(__activemask(), in[i] & 1);
  if (threadIdx.x % warpSize == 0) atomicAdd(out, __popcll(votes));
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
