// A row of 32 slots for each warp, indexed by warpSize.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  __shared__ int rows[4][32];  // expect: wave-shared
  int warp = threadIdx.x / warpSize, lane = threadIdx.x % warpSize;
  rows[warp][lane] = in[i];
  __syncwarp();  // expect: wave-sync
  out[i] = rows[warp][31 - lane % 32];
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
