// Warp 0 waits for warp 1, which on AMD is in its wavefront. No mechanical fix exists.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  __shared__ volatile int ready;
  if (threadIdx.x == 0) ready = 0;
  __syncthreads();
  if (threadIdx.x < 32) {
    while (!ready) continue;  // expect: wave-sync
    out[i] = ready;
  } else if (threadIdx.x == 32) {
    ready = in[i] + 1;
  }
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
