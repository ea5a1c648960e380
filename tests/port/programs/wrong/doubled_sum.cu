// A reduction over warpSize whose leaders are picked by 32.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int sum = in[i];
  for (int d = warpSize / 2; d > 0; d /= 2) sum += __shfl_xor_sync(~0u, sum, d);
  int lane = threadIdx.x & 0x1f;  // expect: wave-index critical
  if (lane == 0) atomicAdd(out, sum);
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
