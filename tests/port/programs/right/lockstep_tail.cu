// The classic reduction whose last warp uses volatile memory.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  __shared__ int values[128];
  int t = threadIdx.x;
  values[t] = in[i];
  __syncthreads();
  if (t < 64) values[t] += values[t + 64];
  __syncthreads();
  if (t < 32) {
    volatile int *v = values;
    for (int d = 32; d > 0; d /= 2) v[t] += v[t + d];  // expect: wave-sync
  }
  if (t == 0) out[blockIdx.x] = values[0];
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
