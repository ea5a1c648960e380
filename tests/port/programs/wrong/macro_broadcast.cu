// Lane arithmetic and a shuffle, all behind macros.
#include "../harness.cuh"

#define WIDTH (1 << 5)
#define LANE(t) ((t) & (WIDTH - 1))              // expect: wave-index
#define LEADER(v) __shfl_sync(0xffffffff, v, 0)  // expect: wave-shuffle critical

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = LEADER(in[i]) + LANE(threadIdx.x);
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
