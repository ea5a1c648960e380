// Every shuffle names its width.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int best = in[i], lane = threadIdx.x & 31;
  for (int d = 16; d > 0; d /= 2) best = max(best, __shfl_down_sync(~0u, best, d, 32));
  out[i] = __shfl_sync(~0u, best, 0, 32) + __shfl_up_sync(~0u, lane, 1, 8);
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
