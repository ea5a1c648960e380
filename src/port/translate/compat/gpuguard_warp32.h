// Written by `gpuguard port`. Free to use and change, under the MIT licence.
//
// CUDA's warp functions for HIP 5.2 and later. A "warp" stays 32 lanes: a whole wavefront where
// those have 32, and one half of it where they have 64. Masks and lane numbers count within the
// warp, so code written for CUDA means the same at both widths. The lanes that a mask names must
// reach the call together: AMD's lanes cannot wait for each other in different branches.
#ifndef GPUGUARD_WARP32_H
#define GPUGUARD_WARP32_H

#include <hip/hip_runtime.h>

#define warp32_size 32

static inline hipError_t warp32_get_attribute(int *value, hipDeviceAttribute_t which, int device) {
  hipError_t error = hipDeviceGetAttribute(value, which, device);
  if (which == hipDeviceAttributeWarpSize) *value = warp32_size;
  return error;
}

#ifdef __HIPCC__
#include <type_traits>

#define WARP32_FUNCTION __device__ __forceinline__

// clang-format off
WARP32_FUNCTION unsigned warp32_laneid() { return __lane_id() & 31; }
WARP32_FUNCTION unsigned warp32_lanemask_eq() { return 1u << warp32_laneid(); }
WARP32_FUNCTION unsigned warp32_lanemask_lt() { return warp32_lanemask_eq() - 1; }
WARP32_FUNCTION unsigned warp32_lanemask_le() { return (2u << warp32_laneid()) - 1; }
WARP32_FUNCTION unsigned warp32_lanemask_gt() { return ~warp32_lanemask_le(); }
WARP32_FUNCTION unsigned warp32_lanemask_ge() { return ~warp32_lanemask_lt(); }

WARP32_FUNCTION unsigned warp32_ballot(unsigned mask, int vote) {
  return (unsigned)(__ballot(vote) >> (__lane_id() & 32)) & mask;
}
WARP32_FUNCTION unsigned warp32_activemask() { return warp32_ballot(~0u, 1); }
WARP32_FUNCTION int warp32_any(unsigned mask, int vote) { return warp32_ballot(mask, vote) != 0; }
WARP32_FUNCTION int warp32_all(unsigned mask, int vote) { return warp32_ballot(mask, !vote) == 0; }
WARP32_FUNCTION int warp32_uni(unsigned mask, int vote) { return warp32_all(mask, vote) | !warp32_any(mask, vote); }

// A class moves word by word. Its numbers are converted, so that a program's own overload wins.
struct Warp32Number {
  int value;
  template <class T> WARP32_FUNCTION Warp32Number(T value) : value(value) {}
};
#define WARP32_IF(condition) template <class T, typename std::enable_if<condition, int>::type = 0> WARP32_FUNCTION
#define WARP32_SHUFFLE(name, Lane, lane)                                                                  \
  WARP32_IF(!std::is_class<T>::value) T warp32_##name(unsigned, T value, Lane from, int width = 32) {     \
    return (T)__##name(value, lane, width);                                                               \
  }                                                                                                       \
  WARP32_IF(std::is_empty<T>::value) unsigned warp32_##name(unsigned, T index, Lane from, int width = 32) { \
    return warp32_##name(~0u, (unsigned)index, from, width); /* threadIdx.x is a class in HIP 5 */        \
  }                                                                                                       \
  WARP32_IF(std::is_class<T>::value && !std::is_empty<T>::value)                                          \
  T warp32_##name(Warp32Number, T value, Warp32Number from, Warp32Number width = 32) {                    \
    int words[(sizeof(T) + 3) / 4] = {};                                                                  \
    __builtin_memcpy(words, (void *)&value, sizeof(T));                                                   \
    for (int &word : words) word = warp32_##name(~0u, word, (Lane)from.value, width.value);               \
    __builtin_memcpy((void *)&value, words, sizeof(T));                                                   \
    return value;                                                                                         \
  }
WARP32_SHUFFLE(shfl, int, from & (width - 1))
WARP32_SHUFFLE(shfl_up, unsigned, from & 31)
WARP32_SHUFFLE(shfl_down, unsigned, from & 31)
WARP32_SHUFFLE(shfl_xor, int, from & 31)
// clang-format on

// Lanes move together, so only the compiler has to be kept from reordering memory accesses.
WARP32_FUNCTION void warp32_sync(unsigned = ~0u) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

// Each round settles the lanes that hold the same bits as the first one left.
template <class T>
WARP32_FUNCTION unsigned warp32_match_any(unsigned mask, T value) {
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  unsigned peers = 0;
  for (unsigned left = warp32_ballot(mask, 1); left;) {
    unsigned same = warp32_ballot(mask, bits == warp32_shfl(mask, bits, __ffs(left) - 1));
    if (same & warp32_lanemask_eq()) peers = same;
    left &= ~same;
  }
  return peers;
}

template <class T>
WARP32_FUNCTION unsigned warp32_match_all(unsigned mask, T value, int *same) {
  unsigned members = warp32_ballot(mask, 1);
  *same = warp32_match_any(mask, value) == members;
  return *same ? members : 0;
}

#define WARP32_REDUCE(name, combined)                                                        \
  template <class T>                                                                         \
  WARP32_FUNCTION auto warp32_reduce_##name(unsigned mask, T value)->decltype(+value) {      \
    unsigned left = warp32_ballot(mask, 1);                                                  \
    auto a = +value, b = a;                                                                  \
    if (left == ~0u) {                                                                       \
      for (int bits = 16; bits; bits /= 2) b = warp32_shfl_xor(mask, a, bits), a = combined; \
      return a;                                                                              \
    }                                                                                        \
    for (a = warp32_shfl(mask, +value, __ffs(left) - 1); left &= left - 1; a = combined) {   \
      b = warp32_shfl(mask, +value, __ffs(left) - 1);                                        \
    }                                                                                        \
    return a;                                                                                \
  }
WARP32_REDUCE(add, a + b)
WARP32_REDUCE(min, b < a ? b : a)
WARP32_REDUCE(max, a < b ? b : a)
WARP32_REDUCE(and, (a & b))
WARP32_REDUCE(or, a | b)
WARP32_REDUCE(xor, a ^ b)

// What the tiles of cooperative groups lack in older HIP, for a tile of a block.
struct Warp32Tile {
  unsigned size;

  // clang-format off
  WARP32_FUNCTION unsigned first() const { return warp32_laneid() & ~(size - 1); }
  WARP32_FUNCTION unsigned mask() const { return ~0u >> (32 - size) << first(); }
  WARP32_FUNCTION unsigned ballot(int vote) const { return warp32_ballot(mask(), vote) >> first(); }
  WARP32_FUNCTION int any(int vote) const { return warp32_any(mask(), vote); }
  WARP32_FUNCTION int all(int vote) const { return warp32_all(mask(), vote); }
  template <class T> WARP32_FUNCTION unsigned match_any(T value) const { return warp32_match_any(mask(), value) >> first(); }
  WARP32_FUNCTION unsigned meta_group_size() const { return (blockDim.x * blockDim.y * blockDim.z + size - 1) / size; }
  WARP32_FUNCTION unsigned meta_group_rank() const {
    return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) / size;
  }
  // clang-format on
};

template <class Tile>
WARP32_FUNCTION Warp32Tile warp32_tile(const Tile &tile) {
  return {tile.size()};
}

#endif  // __HIPCC__
#endif  // GPUGUARD_WARP32_H
