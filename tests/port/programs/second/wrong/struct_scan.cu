// A scan in a member function, over 64-bit values.
// prints: 3130048791
#include "../../harness.cuh"

struct Warp {
  static constexpr int size = 32;
  __device__ static long long scan(long long v) {
    for (int d = 1; d < size; d *= 2) {  // expect: wave
      long long up = __shfl_up_sync(0xffffffff, v, d);
      if (threadIdx.x % warpSize >= d) v += up;
    }
    return v;
  }
};

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = (int)Warp::scan(in[i]);
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
