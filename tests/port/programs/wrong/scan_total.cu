// A prefix sum whose total is read from lane 31.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int lane = threadIdx.x % 32, sum = in[i];
  for (int d = 1; d < 32; d *= 2) {  // expect: wave-reduction
    int below = __shfl_up_sync(~0u, sum, d);
    if (lane >= d) sum += below;
  }
  out[i] = __shfl_sync(~0u, sum, 31) - sum;  // expect: wave-shuffle critical
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
