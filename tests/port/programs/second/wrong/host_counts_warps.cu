// The host launches 32 threads a row; the kernel counts in warpSize.
// prints: 2092667666
#include "../../harness.cuh"

__global__ void k(const int *in, int *out, int rows) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / warpSize;
  if (row < rows && threadIdx.x % warpSize == 0) out[row] = in[row] + 1;
}

int main() {
  return run([](const int *in, int *out) {
    const int rows = 64;
    k<<<rows / 4, 4 * 32>>>(in, out, rows);  // expect: wave
  });
}
