// A reduction in a while loop.
// prints: 3177650004
#include "../../harness.cuh"

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int v = in[i];
  int step = 16;  // expect: wave
  while (step) {
    v = min(v, __shfl_xor_sync(0xffffffff, v, step));
    step >>= 1;
  }
  if ((threadIdx.x & (warpSize - 1)) == 0) atomicAdd(out, v);
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
