// Follows warpSize, with room for the most warps that a block can have.
// prints: 3443635230
#include "../../harness.cuh"

__device__ int warp_sum(int v) {
  for (int d = warpSize >> 1; d; d >>= 1) v += __shfl_xor_sync(0xffffffff, v, d);
  return v;
}

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  __shared__ int partial[32];
  int lane = threadIdx.x & (warpSize - 1), warp = threadIdx.x / warpSize;
  int v = warp_sum(in[i]);
  if (lane == 0) partial[warp] = v;
  __syncthreads();
  v = warp_sum(lane < blockDim.x / warpSize ? partial[lane] : 0);
  if (threadIdx.x == 0) out[blockIdx.x] = v;
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 256, 256>>>(in, out); });
}
