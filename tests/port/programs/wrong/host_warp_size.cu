// The host sizes its blocks by the device's warp size.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int sum = in[i % N];
  for (int d = 16; d > 0; d /= 2) sum += __shfl_xor_sync(~0u, sum, d);  // expect: wave-reduction
  if (threadIdx.x % 32 == 0) atomicAdd(&out[blockIdx.x], sum);
}

int main() {
  cudaDeviceProp device;
  cudaGetDeviceProperties(&device, 0);
  int threads = 4 * device.warpSize;
  return run([=](const int *in, int *out) { kernel<<<8, threads>>>(in, out); });
}
