// Kernels whose use of their pointers kernels_test.c knows. Only their machine code is needed.
#include <cuda_pipeline.h>

#include <cstdint>
#include <cuda/atomic>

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

KERNEL(awaits_volatile) {
  while (*(volatile int *)a != n) continue;
  b[INDEX] = c[INDEX];
}

KERNEL(awaits_acquire) {
  cuda::atomic_ref<int, cuda::thread_scope_device> flag(((int *)a)[blockIdx.x]);
  while (flag.load(cuda::memory_order_acquire) < n) __nanosleep(100);
  b[INDEX] = c[INDEX];
}

KERNEL(awaits_atomic) {
  while (!atomicAdd((int *)a, 0)) continue;
  b[INDEX] = c[INDEX];
}

KERNEL(tells_host) {
  b[INDEX] = c[INDEX];
  __threadfence_system();
  *(volatile int *)a = n;
}

KERNEL(streams_past_the_cache) {
  for (int i = INDEX; i < n; i += blockDim.x) atomicAdd(b, __ldcg(a + i));
  __threadfence();
}

KERNEL(only_awaits) {
  while (atomicCAS((int *)a + threadIdx.x, 1, 0) != 1) continue;
}

KERNEL(awaits_several) {
  for (bool all = false; !all;) {
    all = true;
#pragma unroll 1
    for (int i = 0; i < n; i++) all &= ((volatile int *)a)[i];
  }
  b[INDEX] = c[INDEX];
}

KERNEL(awaits_with_fences) {
  while (*(int *)a != n) __threadfence();
  b[INDEX] = c[INDEX];
}

KERNEL(works_while_it_waits) {
  while (*(volatile int *)a != n) b[INDEX] = powf(c[INDEX], sinf(b[INDEX]));
}

static __device__ __noinline__ int look(volatile int *flag) {
  return *flag;
}

KERNEL(awaits_through_a_call) {
  while (look((int *)a) != n) continue;
  b[INDEX] = c[INDEX];
}

KERNEL(awaits_if_asked) {
  if (n > 4) {
    while (*(volatile int *)a != n) continue;
  }
  b[INDEX] = c[INDEX];
}

KERNEL(awaits_in_one_thread) {
  if (blockIdx.x == 5 && threadIdx.x == 17) {
    while (*(volatile int *)a != n) continue;
  }
  b[INDEX] = c[INDEX];
}

KERNEL(awaits_in_a_late_round) {
#pragma unroll 1
  for (int i = 0; i < n; i++) {
    while (i == 50000 && !*(volatile int *)a) continue;
    b[INDEX] += c[i];
  }
}

KERNEL(awaits_in_place) {
  while (b == c && *(volatile int *)a != n) continue;
  b[INDEX] = c[INDEX];
}

KERNEL(awaits_or_returns) {
  for (;;) {
    if (*(volatile int *)a == n) return;
    b[INDEX] += 1;
  }
}

KERNEL(sums_slices) {
  float sum = 0;
  for (int i = 0; i < n; i++) sum += ((volatile float *)a)[INDEX + i * 4096];
  b[INDEX] = sum;
}

KERNEL(sets_a_flag) {
  *(volatile int *)a = n;
}

// These are for tests/run/test_race_flags.py, whose driver counts a name's pointers.
__global__ void sets_plainly(float *, int *flag) {
  *flag = 1;
}

__global__ void fills_plainly(float *, int *results) {
  results[INDEX] = 1;
}

__global__ void awaits_if_given(float *results, int *flag) {
  while (flag && !*(volatile int *)flag) continue;
  results[INDEX] = 1;
}
