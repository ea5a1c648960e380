// Only the first warp votes.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (threadIdx.x < 32) {
    unsigned votes = __ballot_sync(~0u, in[i] & 1);
    out[i] = __popc(votes);
  }
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
