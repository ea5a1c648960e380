// The host asks the device; the kernel assumes 32.
// prints: 500786508
#include "../../harness.cuh"

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (threadIdx.x % 32 == 0) atomicAdd(out, in[i / 32]);  // expect: wave
}

int main() {
  return run([](const int *in, int *out) {
    cudaDeviceProp prop;
    cudaGetDeviceProperties(&prop, 0);
    k<<<4, 2 * prop.warpSize>>>(in, out);
  });
}
