// Keeps one ballot a warp in shared memory.
// prints: 2706245024
#include "../../harness.cuh"

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  __shared__ unsigned votes[256 / 32];
  votes[threadIdx.x >> 5] = __ballot_sync(~0u, in[i] & 4);  // expect: wave
  __syncthreads();
  if (threadIdx.x == 0)
    for (int w = 0; w < 8; w++) out[blockIdx.x] += __popc(votes[w]);
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 256, 256>>>(in, out); });
}
