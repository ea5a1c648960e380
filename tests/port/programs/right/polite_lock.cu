// A lock whose holder releases it inside the loop.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i % 32 > 1) return;
  for (bool done = false; !done;) {
    if (atomicCAS(&out[0], 0, 1) == 0) {
      atomicAdd(&out[1], in[i]);
      atomicExch(&out[0], 0);
      done = true;
    }
  }
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
