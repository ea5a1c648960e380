// A vote only skips work that would add nothing.
// prints: 3745034532
#include "../../harness.cuh"

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  bool large = in[i] > 1000;
  if (__any_sync(0xffffffff, large)) out[i] = large ? in[i] : 0;
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
