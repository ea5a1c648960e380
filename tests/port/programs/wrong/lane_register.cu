// The lane's number and mask come from PTX.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned below;
  asm("mov.u32 %0, %%lanemask_lt;" : "=r"(below));  // expect: wave-ptx critical
  out[i] = __popc(__ballot_sync(~0u, in[i] & 1) & below);
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
