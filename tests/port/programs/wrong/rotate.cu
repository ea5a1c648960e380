// Each lane takes its neighbour's value, relying on the source lane to wrap.
#include "../harness.cuh"

static const int kWarp = 32;

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int lane = threadIdx.x % kWarp;              // expect: wave-index
  out[i] = __shfl_sync(~0u, in[i], lane + 1);  // expect: wave-shuffle
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
