// A reduction through volatile memory, with its lanes counted by warpSize.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  __shared__ int values[128 + 32];
  values[threadIdx.x] = in[i];
  if (threadIdx.x < 32) values[128 + threadIdx.x] = 0;
  __syncthreads();
  volatile int *v = values;
  int t = threadIdx.x, lane = t % warpSize;
  for (int d = 16; d > 0; d /= 2) {
    if (lane < d) v[t] += v[t + d];  // expect: wave-sync
  }
  if (lane == 0) atomicAdd(out, v[t]);
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
