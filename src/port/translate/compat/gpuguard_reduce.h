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

// HIP's groups shuffle only numbers, and CUDA's any plain type.
template <class T, class Shuffle>
__device__ T by_words(T value, Shuffle shuffle) {
  int words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, (void *)&value, sizeof(T));
  for (int &word : words) word = shuffle(word);
  __builtin_memcpy((void *)&value, words, sizeof(T));
  return value;
}

template <class Group, class T, class Combine>
__device__ T reduce(const Group &group, T value, Combine combine) {
  // A tile's halves are combined first, as in CUDA, so that floats round the same.
  const unsigned size = group.size();
  for (unsigned step = 1; step < size; step *= 2) {
    unsigned by = size & (size - 1) ? step : size / 2 / step;
    T other = by_words(value, [&](int word) { return group.shfl_down(word, by); });
    if (group.thread_rank() + by < size) value = combine(value, other);
  }
  return by_words(value, [&](int word) { return group.shfl(word, 0); });
}

template <class Group, class T, class Combine = plus<T>>
__device__ T inclusive_scan(const Group &group, T value, Combine combine = Combine()) {
  for (unsigned by = 1; by < group.size(); by *= 2) {
    T other = by_words(value, [&](int word) { return group.shfl_up(word, by); });
    if (group.thread_rank() >= by) value = combine(other, value);
  }
  return value;
}

template <class Group, class T, class Combine = plus<T>>
__device__ T exclusive_scan(const Group &group, T value, Combine combine = Combine()) {
  T before = by_words(inclusive_scan(group, value, combine),
                      [&](int word) { return group.shfl_up(word, 1); });
  return group.thread_rank() ? before : T();
}

}  // namespace cooperative_groups
#endif  // GPUGUARD_REDUCE_H
