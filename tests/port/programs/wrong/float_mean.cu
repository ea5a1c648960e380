// Subtracts each warp's mean, in floating point and dynamic shared memory.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  extern __shared__ float values[];
  values[threadIdx.x] = in[i] * 0.25f;
  __syncthreads();
  float sum = values[threadIdx.x ^ 1];
  for (int d = 16; d >= 1; d >>= 1) sum += __shfl_down_sync(~0u, sum, d);
  out[i] = in[i] - __shfl_sync(~0u, sum, 0) / 8;  // expect: wave-shuffle critical
}

int main() {
  return run(
      [=](const int *in, int *out) { kernel<<<N / 128, 128, 128 * sizeof(float)>>>(in, out); });
}
