// Ranks each value within its warp by visiting every lane.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int rank = 0;
  for (int lane = 0; lane < 32; lane++) {
    rank += __shfl_sync(~0u, in[i], lane) < in[i];  // expect: wave-shuffle
  }
  out[i] = rank;
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
