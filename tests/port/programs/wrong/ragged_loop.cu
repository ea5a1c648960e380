// Lanes leave a loop at different times, and vote while in it.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int total = 0;
  unsigned left = __ballot_sync(~0u, in[i] % 5 > 0);  // expect: wave-ballot critical
  for (int round = 0; round < in[i] % 5; round++) {
    total += __popc(left);
    left = __ballot_sync(left, round + 1 < in[i] % 5);
  }
  out[i] = total;
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
