// Passes its width of 32 to every shuffle.
// prints: 3527594199
#include "../../harness.cuh"

constexpr int kGroup = 32;

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int lane = threadIdx.x % kGroup, v = in[i];
  for (int d = 1; d < kGroup; d <<= 1) {
    int up = __shfl_up_sync(0xffffffff, v, d, kGroup);
    if (lane >= d) v += up;
  }
  out[i] = v + __shfl_sync(0xffffffff, v, kGroup - 1, kGroup);
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
