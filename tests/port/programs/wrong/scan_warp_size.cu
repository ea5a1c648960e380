// A prefix sum of five steps, with lanes from warpSize.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int lane = threadIdx.x % warpSize, sum = in[i];
  for (int step = 0; step < 5; step++) {  // expect: wave-reduction critical
    int below = __shfl_up_sync(~0u, sum, 1 << step);
    if (lane >= 1 << step) sum += below;
  }
  out[i] = sum;
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
