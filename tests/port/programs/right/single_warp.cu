// Blocks of one warp, in which a ballot fits 32 bits at any width.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned votes = __ballot_sync(~0u, in[i] & 1);
  out[i] = __popc(votes) + __shfl_sync(~0u, in[i], 31);
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 32, 32>>>(in, out); });
}
