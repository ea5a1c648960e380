// Packs each warp's odd values at the start of its 32 slots.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int lane = threadIdx.x & 31;
  unsigned keep = __ballot_sync(0xffffffff, in[i] & 1);  // expect: wave-ballot critical
  if (in[i] & 1) out[i - lane + __popc(keep & ((1u << lane) - 1))] = in[i];
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
