// 32 bins, atomics and a counting barrier.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  __shared__ unsigned bins[32];
  if (threadIdx.x < 32) bins[threadIdx.x] = 0;
  __syncthreads();
  atomicInc(&bins[in[i] >> 5], ~0u);
  int large = __syncthreads_count(in[i] > 500);
  if (threadIdx.x < 32) atomicMax(&out[threadIdx.x], bins[threadIdx.x] + large);
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
