// Kernels whose use of their pointers kernels_test.c knows. Only their machine code is needed.
#include <cuda_pipeline.h>

#include <cstdint>

#define KERNEL(name) extern "C" __global__ void name(float *a, float *b, float *c, int n)
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(copy) {
  if (INDEX < n) b[INDEX] = a[INDEX];
}

KERNEL(grid_stride) {
  for (size_t i = INDEX; i < n; i += blockDim.x * gridDim.x) c[i] = a[i] / b[i];
}

KERNEL(row_stride) {
  c[(size_t)blockIdx.x * n + threadIdx.x] = a[threadIdx.x];
}

KERNEL(offset) {
  b[n + INDEX] = a[INDEX];
}

KERNEL(atomic) {
  atomicAdd(b, a[INDEX]);
}

KERNEL(either_output) {
  (n ? b : c)[INDEX] = a[INDEX];
}

KERNEL(scatter) {
  c[(int)a[INDEX]] = b[INDEX];
}

KERNEL(aligned_like_input) {
  int shift = (uintptr_t)a % 16 / sizeof(float);
  (b - shift)[INDEX] = (a - shift)[INDEX];
}

KERNEL(branches) {
  if (n == 1) c[INDEX] = sinf(a[INDEX]);
  if (n == 2) c[INDEX] = powf(b[INDEX], 1.5f);
}

KERNEL(through_shared_memory) {
  __shared__ float tile[256];
  __pipeline_memcpy_async(&tile[threadIdx.x], &a[INDEX], sizeof(float));
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  b[INDEX] = tile[255 - threadIdx.x];
}

KERNEL(one_field) {
  b[3] = a[0];
}
