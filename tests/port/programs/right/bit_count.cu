// A bit set, indexed by 5 and 31, in a kernel that reduces over warpSize.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int count = in[i >> 5] >> (i & 31) & 1;
  for (int d = warpSize / 2; d > 0; d /= 2) count += __shfl_down_sync(~0u, count, d);
  if (threadIdx.x % warpSize == 0) atomicAdd(out, count);
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
