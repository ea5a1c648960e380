// The runtime's calls, through whichever runtime this is linked with.
#include <thrust/device_vector.h>
#include <thrust/reduce.h>

#include <cstdio>

__global__ void add_one(float *values) {
  values[threadIdx.x] += 1;
}

int main() {
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  float *values, *pinned, total = 0, host[32] = {};
  cudaMalloc(&values, sizeof host);
  cudaMallocHost(&pinned, sizeof host);
  thrust::device_vector<float> ones(1024, 1);
  for (int step = 0; step < 50; step++) {
    float *scratch;
    cudaMalloc(&scratch, 4096);                                     // expect: hot-alloc
    cudaMemcpy(values, host, sizeof host, cudaMemcpyHostToDevice);  // expect: blocking-upload
    add_one<<<1, 32, 0, stream>>>(values);
    cudaMemcpyAsync(pinned, values, sizeof host, cudaMemcpyDefault, stream);  // expect: readback
    cudaStreamSynchronize(stream);
    add_one<<<1, 32>>>(values);
    cudaDeviceSynchronize();                            // expect: sync
    cudaFree(scratch);                                  // expect: hot-alloc
    total += thrust::reduce(ones.begin(), ones.end());  // expect: readback, sync, hot-alloc
  }
  printf("%g %g\n", total, pinned[0]);
}
