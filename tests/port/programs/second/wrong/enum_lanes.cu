// The lane count comes from an enum and a shift.
// prints: 3807741310
#include "../../harness.cuh"

enum { LOG_LANES = 5, LANES = 1 << LOG_LANES };

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int lane = threadIdx.x & (LANES - 1);  // expect: wave
  int warp = i / warpSize;
  out[warp * LANES + lane] += lane == (int)threadIdx.x % warpSize ? in[i] : 0;
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
