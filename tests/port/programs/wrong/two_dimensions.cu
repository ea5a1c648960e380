// Blocks of 32 by 4, in which a row is a warp.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  i = blockIdx.x * 128 + threadIdx.y * 32 + threadIdx.x;
  int sum = in[i];
  for (int d = warpSize >> 1; d; d >>= 1) sum += __shfl_xor_sync(~0u, sum, d);
  out[i] = sum;
}

int main() {
  const dim3 block(32, 4);  // expect: wave-block
  return run([=](const int *in, int *out) { kernel<<<N / 128, block>>>(in, out); });
}
