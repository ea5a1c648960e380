// A reduction unrolled by a macro.
// prints: 3421569026
#include "../../harness.cuh"

#define STEP(v, d) v ^= __shfl_down_sync(0xffffffff, v, d)

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int v = in[i];
  STEP(v, 16);  // expect: wave
  STEP(v, 8);
  STEP(v, 4);
  STEP(v, 2);
  STEP(v, 1);
  if (threadIdx.x % warpSize == 0) atomicXor(out, v);
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
