// Partial sums sized by 32 and written by warpSize.
#include "../harness.cuh"

constexpr int THREADS = 256;

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  __shared__ int partial[THREADS / 32];  // expect: wave-shared
  int sum = in[i];
  for (int d = warpSize / 2; d > 0; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
  if (threadIdx.x % warpSize == 0) partial[threadIdx.x / warpSize] = sum;
  __syncthreads();
  if (threadIdx.x < THREADS / 32) atomicAdd(&out[blockIdx.x], partial[threadIdx.x]);
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / THREADS, THREADS>>>(in, out); });
}
