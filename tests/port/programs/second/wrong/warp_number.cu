// Numbers warps with warpSize and reads 32 values each.
// prints: 2796485118
#include "../../harness.cuh"

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (threadIdx.x % warpSize != 0) return;
  int warp = i / warpSize, sum = 0;
  for (int j = 0; j < 32; j++) sum += in[warp * 32 + j];  // expect: wave
  out[warp] = sum;
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
