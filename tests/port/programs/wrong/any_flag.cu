// Marks the warps that hold a multiple of 53.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = __any_sync(0xffffffff, in[i] % 53 == 0);  // expect: wave-ballot
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
