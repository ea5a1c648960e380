// Written by `gpuguard port`. Free to use and change, under the MIT licence.
//
// HIP's bfloat16, which needs ROCm 5.7 or later, and the conversions that only CUDA has.
#if !defined(GPUGUARD_BF16_H) && (defined(__CUDACC__) || __has_include(<hip/hip_bf16.h>))
#define GPUGUARD_BF16_H

#include "gpuguard_intrinsics.h"
#ifdef __CUDACC__
typedef __nv_bfloat16 PortableBf16;
typedef __nv_bfloat162 PortableBf162;
#else
#include <hip/hip_bf16.h>
typedef __hip_bfloat16 PortableBf16;
typedef __hip_bfloat162 PortableBf162;
#endif

#ifdef PORTABLE
// clang-format off
PORTABLE PortableBf16 portable_to_bf16(float value, PortableRounding way) {
  unsigned bits = portable_bits<unsigned>(value);
  bool away = way == (bits >> 31 ? portable_rd : portable_ru);
  bits += way == portable_rn ? 0x7fff + (bits >> 16 & 1) : away ? 0xffff : 0;
  return portable_bits<PortableBf16>((unsigned short)(value != value ? 0x7fff : bits >> 16));
}
// Bits that a float has no room for are kept as one, so that the result is rounded only once.
template <class Integer> __host__ __device__ inline PortableBf16 portable_integer_to_bf16(Integer value, PortableRounding way) {
  bool negative = std::is_signed<Integer>::value && (long long)value < 0;
  unsigned long long size = negative ? 0 - (unsigned long long)value : value;
  float scale = negative ? -1 : 1;
  for (; size >> 24; scale *= 2) size = size >> 1 | (size & 1);
  return portable_to_bf16(scale * (unsigned)size, way);
}

#define PORTABLE_BF16_INTEGER(name, Integer, way)                                                                          \
  PORTABLE PortableBf16 portable_##name##2bfloat16_##way(Integer x) { return portable_integer_to_bf16(x, portable_##way); } \
  PORTABLE Integer portable_bfloat162##name##_##way(PortableBf16 x) {                                                      \
    float value = __bfloat162float(x);                                                                                     \
    if (value != value && sizeof(Integer) == 8) return (Integer)(1ull << 63);                                              \
    return portable_to_integer<Integer>(value, portable_##way);                                                            \
  }
#define PORTABLE_BF16(way)                                                                                    \
  PORTABLE PortableBf16 portable_float2bfloat16_##way(float x) { return portable_to_bf16(x, portable_##way); } \
  PORTABLE_BF16_INTEGER(short, short, way) PORTABLE_BF16_INTEGER(ushort, unsigned short, way)                 \
  PORTABLE_BF16_INTEGER(int, int, way) PORTABLE_BF16_INTEGER(uint, unsigned, way)                             \
  PORTABLE_BF16_INTEGER(ll, long long, way) PORTABLE_BF16_INTEGER(ull, unsigned long long, way)
PORTABLE_BF16(rn) PORTABLE_BF16(rz) PORTABLE_BF16(rd) PORTABLE_BF16(ru)

PORTABLE PortableBf162 portable_make_bfloat162(PortableBf16 x, PortableBf16 y) {
  PortableBf162 pair;
  pair.x = x, pair.y = y;
  return pair;
}
PORTABLE PortableBf162 portable_floats2bfloat162_rn(float x, float y) {
  return portable_make_bfloat162(portable_float2bfloat16_rn(x), portable_float2bfloat16_rn(y));
}
PORTABLE PortableBf162 portable_float2bfloat162_rn(float x) { return portable_floats2bfloat162_rn(x, x); }
// clang-format on
#endif  // PORTABLE
#endif  // GPUGUARD_BF16_H
