#include <cublas_v2.h>
#include <cuda.h>

const int large = 1 << 24;
float *device, *other, *pinned, *pageable;
__device__ float symbol[16];
cudaStream_t stream;
cudaEvent_t event;

__global__ void spin(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {
  }
}

extern "C" void prepare() {
  cudaMalloc(&device, large);
  cudaMalloc(&other, large);
  cudaMallocHost(&pinned, large);
  pageable = (float *)calloc(large, 1);
  cudaStreamCreate(&stream);
  cudaEventCreate(&event);
}
extern "C" void occupy() {
  spin<<<1, 1, 0, stream>>>(60000000);
}
extern "C" void drain() {
  cudaDeviceSynchronize();
}
