// An operator that counts how often each tag was predicted.
#include <cuda_runtime.h>

__global__ void count_tags(const int *tags, int size, int *counts) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < size) atomicAdd(&counts[tags[i]], 1);
}

void launch_histogram(const int *tags, int size, int *out, int bins, cudaStream_t stream) {
  int *counts;
  cudaMalloc(&counts, bins * sizeof(int));
  cudaMemset(counts, 0, bins * sizeof(int));
  count_tags<<<(size + 255) / 256, 256, 0, stream>>>(tags, size, counts);
  cudaMemcpyAsync(out, counts, bins * sizeof(int), cudaMemcpyDeviceToDevice, stream);
  cudaFree(counts);
}
