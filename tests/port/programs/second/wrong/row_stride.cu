// One warp a row, with a stride of warpSize.
// prints: 3631096030
#include "../../harness.cuh"

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int row = i >> 5;   // expect: wave
  int lane = i & 31;  // expect: wave
  if (row >= 8) return;
  for (int c = lane; c < 128; c += warpSize) atomicAdd(&out[row], in[row * 128 + c]);
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
