// Written by `gpuguard port`. Free to use and change, under the MIT licence.
//
// <cooperative_groups/reduce.h> and scan.h for HIP 5.2 and later, for tiles and coalesced groups.
#ifndef GPUGUARD_REDUCE_H
#define GPUGUARD_REDUCE_H

#include <hip/hip_runtime.h>
// After the runtime, which older releases of this header do not include.
#include <hip/hip_cooperative_groups.h>

namespace cooperative_groups {

// clang-format off
template <class T> struct plus { __device__ T operator()(T a, T b) const { return a + b; } };
template <class T> struct less { __device__ T operator()(T a, T b) const { return b < a ? b : a; } };
template <class T> struct greater { __device__ T operator()(T a, T b) const { return a < b ? b : a; } };
template <class T> struct bit_and { __device__ T operator()(T a, T b) const { return a & b; } };
template <class T> struct bit_or { __device__ T operator()(T a, T b) const { return a | b; } };
template <class T> struct bit_xor { __device__ T operator()(T a, T b) const { return a ^ b; } };
// clang-format on

template <class Group, class T, class Combine>
__device__ T reduce(const Group &group, T value, Combine combine) {
  for (unsigned by = 1; by < group.size(); by *= 2) {
    T other = group.shfl_down(value, by);
    if (group.thread_rank() + by < group.size()) value = combine(value, other);
  }
  return group.shfl(value, 0);
}

template <class Group, class T, class Combine = plus<T>>
__device__ T inclusive_scan(const Group &group, T value, Combine combine = Combine()) {
  for (unsigned by = 1; by < group.size(); by *= 2) {
    T other = group.shfl_up(value, by);
    if (group.thread_rank() >= by) value = combine(other, value);
  }
  return value;
}

template <class Group, class T, class Combine = plus<T>>
__device__ T exclusive_scan(const Group &group, T value, Combine combine = Combine()) {
  T before = group.shfl_up(inclusive_scan(group, value, combine), 1);
  return group.thread_rank() ? before : T();
}

}  // namespace cooperative_groups
#endif  // GPUGUARD_REDUCE_H
