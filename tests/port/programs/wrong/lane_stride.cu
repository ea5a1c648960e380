// Lanes numbered by warpSize that step by 32.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int lane = threadIdx.x % warpSize, row = i / 128;
  if (threadIdx.x >= warpSize) return;
  for (int c = lane; c < 128; c += 32) {  // expect: wave-index
    atomicAdd(&out[row], in[row * 128 + c]);
  }
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
