// Written by `gpuguard port`. Free to use and change, under the MIT licence.
//
// <cuda/barrier> for a block. A copy is done when its call returns. Lanes of one wavefront must
// arrive together: on AMD, those that wait keep the others from running.
#ifndef GPUGUARD_BARRIER_H
#define GPUGUARD_BARRIER_H

#ifndef __CUDACC__
#include <hip/hip_runtime.h>
#endif

namespace cuda {

enum thread_scope { thread_scope_block = 2 };

template <thread_scope>
struct barrier {
  typedef unsigned long long arrival_token;  // the count at which its phase is complete
  unsigned long long arrived, expected;

  friend __device__ void init(barrier *self, unsigned expected) {
    self->arrived = 0;
    self->expected = expected;
  }
  __device__ arrival_token arrive(unsigned count = 1) {
    __threadfence_block();
    return (atomicAdd(&arrived, (unsigned long long)count) / expected + 1) * expected;
  }
  __device__ void wait(arrival_token token) const {
    while (*(const volatile unsigned long long *)&arrived < token) continue;
    __threadfence_block();
  }
  __device__ void arrive_and_wait() {
    wait(arrive());
  }
};

template <size_t Alignment>
struct aligned_size_t {
  size_t value;
  __host__ __device__ explicit constexpr aligned_size_t(size_t value) : value(value) {}
  __host__ __device__ constexpr operator size_t() const {
    return value;
  }
};

template <size_t Alignment, thread_scope Scope>
__device__ void memcpy_async(void *to, const void *from, aligned_size_t<Alignment> size,
                             barrier<Scope> &) {
  __builtin_memcpy(__builtin_assume_aligned(to, Alignment),
                   __builtin_assume_aligned(from, Alignment), size);
}

template <thread_scope Scope>
__device__ void memcpy_async(void *to, const void *from, size_t size, barrier<Scope> &) {
  __builtin_memcpy(to, from, size);
}

template <class Group, thread_scope Scope>
__device__ void memcpy_async(const Group &group, void *to, const void *from, size_t size,
                             barrier<Scope> &) {
  for (size_t i = group.thread_rank(); i < size; i += group.size())
    ((char *)to)[i] = ((const char *)from)[i];
}

}  // namespace cuda
#endif  // GPUGUARD_BARRIER_H
