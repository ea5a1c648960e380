// Finds each warp's last multiple of 5.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  auto votes = __ballot_sync(~0u, in[i] % 5 == 0);
  out[i] = 31 - __clz(votes);  // expect: wave-ballot critical
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
