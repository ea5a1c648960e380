// An unrolled reduction in a helper, used with warpSize.
#include "../harness.cuh"

__device__ int warp_sum(int v) {
  v += __shfl_down_sync(~0u, v, 16);  // expect: wave-reduction critical
  v += __shfl_down_sync(~0u, v, 8);
  v += __shfl_down_sync(~0u, v, 4);
  v += __shfl_down_sync(~0u, v, 2);
  return v + __shfl_down_sync(~0u, v, 1);
}

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int sum = warp_sum(in[i]);
  if ((threadIdx.x & (warpSize - 1)) == 0) atomicAdd(out, sum);
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
