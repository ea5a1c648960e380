// threadIdx.x is the lane, in a block of 32 by 4.
// prints: 653307582
#include "../../harness.cuh"

__global__ void k(const int *in, int *out) {
  int row = blockIdx.x * blockDim.y + threadIdx.y;
  int v = in[row * 32 + threadIdx.x];
  out[row * 32 + threadIdx.x] = v - __shfl_sync(0xffffffff, v, 0);  // expect: wave
}

int main() {
  return run([](const int *in, int *out) {
    dim3 block(32, 4);
    k<<<8, block>>>(in, out);
  });
}
