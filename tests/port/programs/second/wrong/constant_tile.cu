// A table of 32 is indexed by the lane.
// prints: 3759918329
#include "../../harness.cuh"

__constant__ int weight[64] = {1, 2, 3, 4};

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  __shared__ int tile[4][32];  // expect: wave
  int lane = threadIdx.x % warpSize, warp = threadIdx.x / warpSize;
  tile[warp][lane] = in[i] * weight[lane];
  __syncwarp();
  out[i] = tile[warp][lane ^ 1];
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
