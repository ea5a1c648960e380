// A scan of five steps whose total is in lane 31.
// prints: 1562463913
#include "../../harness.cuh"

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int lane = threadIdx.x & 31, v = in[i];
  for (int s = 0; s < 5; ++s) {  // expect: wave
    int up = __shfl_up_sync(0xffffffff, v, 1 << s);
    if (lane >= (1 << s)) v += up;
  }
  out[i] = __shfl_sync(0xffffffff, v, 31) - v;  // expect: wave
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
