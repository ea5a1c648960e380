// A lock that lanes of one warp compete for. No mechanical fix exists.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i % 32 > 1) return;
  while (atomicCAS(&out[0], 0, 1) != 0) continue;  // expect: wave-sync
  __threadfence();
  atomicAdd(&out[1], in[i]);
  __threadfence();
  atomicExch(&out[0], 0);
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
