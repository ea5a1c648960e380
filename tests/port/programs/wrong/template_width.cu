// The width is a template's default argument.
#include "../harness.cuh"

template <class T, int Lanes = 32>
__device__ T spread(T v) {
  for (int d = Lanes / 2; d > 0; d /= 2) {  // expect: wave-reduction
    v = max(v, __shfl_down_sync(~0u, v, d));
  }
  return __shfl_sync(~0u, v, 0);  // expect: wave-shuffle critical
}

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = spread(in[i]);
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
