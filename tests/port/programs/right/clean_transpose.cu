// Tiles of 32 by 32 that have nothing to do with lanes.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  __shared__ int tile[32][32];
  int x = threadIdx.x % 32, y = threadIdx.x / 32;
  tile[y][x] = in[i];
  __syncthreads();
  out[i] = tile[x][y];
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<1, N>>>(in, out); });
}
