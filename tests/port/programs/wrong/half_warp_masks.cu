// Each half of a warp votes under its own mask.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned half = threadIdx.x & 16 ? 0xffff0000 : 0x0000ffff;
  out[i] = __popc(__ballot_sync(half, in[i] & 2));  // expect: wave-ballot critical
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
