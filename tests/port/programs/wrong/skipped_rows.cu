// A warp for each row, in a grid that the host sized for 32.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int row = i / warpSize;
  for (int c = i % warpSize; c < 64; c += warpSize) atomicAdd(&out[row], in[row * 64 + c]);
}

int main() {
  const int rows = N / 64, blocks = rows * 32 / 128;  // expect: wave-block
  return run([=](const int *in, int *out) { kernel<<<blocks, 128>>>(in, out); });
}
