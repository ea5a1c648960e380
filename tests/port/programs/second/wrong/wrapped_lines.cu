// A broadcast written over several lines.
// prints: 3658275680
#include "../../harness.cuh"

template <typename T>
__device__ inline T from_lane(T value, int lane) {
  return __shfl_sync(0xffffffff,  // expect: wave
                     value,       // the lane's own
                     lane);
}

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = from_lane(in[i], 7) + (int)from_lane<float>(in[i], 9);
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
