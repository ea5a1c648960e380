// Compares a ballot with the full mask.
// prints: 2350291648
#include "../../harness.cuh"

constexpr unsigned kAll = 0xffffffff;

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  auto votes = __ballot_sync(kAll, in[i] > 20);
  out[i] = votes == kAll ? 1 : 2;  // expect: wave
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
