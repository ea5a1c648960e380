// Neighbours swap through shared memory after __syncwarp.
// prints: 2467985790
#include "../../harness.cuh"

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  __shared__ int s[128];
  s[threadIdx.x] = in[i];
  __syncwarp();
  out[i] = s[threadIdx.x ^ 16];
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
