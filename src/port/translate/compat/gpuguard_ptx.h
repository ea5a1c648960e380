// Written by `gpuguard port`. Free to use and change, under the MIT licence.
//
// PTX instructions in plain C++: `mul.hi.u32 d, a, b` is `d = ptx_mul_hi<unsigned>(a, b)`.
#ifndef GPUGUARD_PTX_H
#define GPUGUARD_PTX_H

#include "gpuguard_intrinsics.h"

#ifdef PORTABLE
// clang-format off
#define PTX_IF(trait) template <class T, typename std::enable_if<std::trait<T>::value, int>::type = 0> __device__

// A register holds bits, which each instruction reads as its own type.
struct PtxValue {
  unsigned long long bits;

  PTX_IF(is_floating_point) PtxValue(T value) : bits(portable_bits<unsigned long long>(value)) {}
  PTX_IF(is_pointer) PtxValue(T value) : bits((unsigned long long)value) {}
  template <class T, typename std::enable_if<!std::is_floating_point<T>::value, decltype(T() % 1)>::type = 0>
  __device__ PtxValue(T value) : bits(value) {}
  PTX_IF(is_scalar) operator T() const { return portable_bits<T>(bits); }
};

template <class T> using PtxUnsigned = typename std::make_unsigned<T>::type;
// Twice as wide as T, with its sign.
template <class T> using PtxWide = typename std::conditional<std::is_signed<T>::value, __int128, unsigned __int128>::type;
// Integers wrap.
template <class T> using PtxSum = typename std::conditional<std::is_integral<T>::value, unsigned long long, T>::type;

#define PTX(name, result)                                                                                  \
  template <class T> __device__ inline PtxValue ptx_##name(PtxValue x, PtxValue y = 0, PtxValue z = 0, PtxValue w = 0) { \
    const T a = x, b = y, c = z;                                                                           \
    const unsigned width = 8 * sizeof(T), second = y, third = z, fourth = w;                               \
    (void)a, (void)b, (void)c, (void)width, (void)second, (void)third, (void)fourth;                       \
    return result;                                                                                         \
  }

// `count` bits from `at` on, as far as the word goes.
template <class T> __device__ inline PtxUnsigned<T> ptx_field(unsigned at, unsigned count) {
  return at >= 8 * sizeof(T) || !count ? 0 : (count >= 8 * sizeof(T) ? ~0ull : (1ull << count) - 1) << at;
}
template <class T> __device__ inline T ptx_extract(T a, unsigned at, unsigned count) {
  const unsigned top = 8 * sizeof(T) - 1, last = at + count - 1 < top ? at + count - 1 : top;
  PtxUnsigned<T> kept = ptx_field<T>(at, count) >> (at & top), field = (PtxUnsigned<T>)a >> (at & top) & kept;
  return std::is_signed<T>::value && count && (a >> last & 1) ? field | ~kept : field;
}
__device__ inline unsigned ptx_permute(unsigned low, unsigned high, unsigned choices) {
  unsigned result = 0;
  for (int i = 0; i < 4; i++, choices >>= 4) {
    unsigned byte = ((unsigned long long)high << 32 | low) >> 8 * (choices & 7) & 255;
    result |= (choices & 8 ? byte >> 7 ? 255 : 0 : byte) << 8 * i;
  }
  return result;
}
__device__ inline unsigned ptx_truth_table(unsigned a, unsigned b, unsigned c, unsigned table) {
  unsigned result = 0;
  for (int row = 0; row < 8; row++) result |= table >> row & 1 ? (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c) : 0;
  return result;
}
PTX_IF(is_integral) inline T ptx_least(T a, T b, bool turned) { return (a < b) != turned ? a : b; }
PTX_IF(is_floating_point) inline T ptx_least(T a, T b, bool turned) {
  if (a == b) return (portable_bits<long long>((double)a) < 0) != turned ? a : b;  // -0 is below +0
  return b != b || (a == a && (a < b) != turned) ? a : b;
}
PTX_IF(is_integral) inline T ptx_size(T a) { return a < 0 ? 0 - (PtxUnsigned<T>)a : a; }
PTX_IF(is_floating_point) inline T ptx_size(T a) { return (T)fabs((double)a); }
__device__ inline float ptx_fused(float a, float b, float c) { return fmaf(a, b, c); }
__device__ inline double ptx_fused(double a, double b, double c) { return fma(a, b, c); }
#define PTX_PAIR ((unsigned long long)second << 32 | (unsigned)a)

PTX(mov, a) PTX(add, T((PtxSum<T>)a + b)) PTX(sub, T((PtxSum<T>)a - b)) PTX(neg, T(-(PtxSum<T>)a)) PTX(abs, ptx_size(a))
PTX(mul, a * b) PTX(fma, ptx_fused(a, b, c)) PTX(div, T(a / b)) PTX(rem, T(a % b))
PTX(min, ptx_least(a, b, false)) PTX(max, ptx_least(a, b, true))
PTX(mul_lo, T((PtxSum<T>)a * b)) PTX(mul_hi, T((PtxWide<T>)a * b >> width)) PTX(mul_wide, (unsigned long long)((PtxWide<T>)a * b))
PTX(mad_lo, T((PtxSum<T>)a * b + c)) PTX(mad_hi, T(((PtxWide<T>)a * b >> width) + c)) PTX(mad_wide, (unsigned long long)((PtxWide<T>)a * b) + z.bits)
PTX(sad, T((a < b ? (PtxSum<T>)b - a : (PtxSum<T>)a - b) + c))
PTX(and, T(a & b)) PTX(or, T(a | b)) PTX(xor, T(a ^ b)) PTX(not, T(~a)) PTX(lop3, ptx_truth_table(a, b, c, fourth))
PTX(shl, T(second < width ? (PtxSum<T>)a << second : 0)) PTX(shr, T(second < width ? a >> second : a >> (width - 1) >> 1))
PTX(shf_l_wrap, unsigned(PTX_PAIR << (third & 31) >> 32)) PTX(shf_l_clamp, unsigned(PTX_PAIR << (third < 32 ? third : 32) >> 32))
PTX(shf_r_wrap, unsigned(PTX_PAIR >> (third & 31))) PTX(shf_r_clamp, unsigned(PTX_PAIR >> (third < 32 ? third : 32)))
PTX(popc, __builtin_popcountll(a)) PTX(clz, a ? __builtin_clzll(a) - (64 - width) : width) PTX(brev, T(__brevll(a) >> (64 - width)))
PTX(bfind, (a < 0 ? T(~a) : a) ? 63 - __builtin_clzll(a < 0 ? T(~a) : a) : -1) PTX(prmt, ptx_permute(a, b, c))
PTX(bfe, ptx_extract(a, second & 255, third & 255))
PTX(bfi, T((b & ~ptx_field<T>(third & 255, fourth & 255)) | (a << (third & (width - 1)) & ptx_field<T>(third & 255, fourth & 255))))
PTX(ex2, exp2f(a)) PTX(lg2, log2f(a)) PTX(sin, sinf(a)) PTX(cos, cosf(a)) PTX(tanh, tanhf(a))
PTX(rcp, 1 / a) PTX(sqrt, T(sqrt(a))) PTX(rsqrt, T(1 / sqrt(a)))
PTX(pack, T((T)(PtxUnsigned<T>)(x.bits & ptx_field<T>(0, width / 2)) | b << width / 2))
PTX(low, T(a & ptx_field<T>(0, width / 2))) PTX(high, T(a >> width / 2))
PTX(ld, *(const T *)x.bits) PTX(ld_volatile, T(*(const volatile T *)x.bits))
PTX(st, *(T *)x.bits = b) PTX(st_volatile, (*(volatile T *)x.bits = b, b))

template <class A, class B> __device__ inline PtxValue ptx_dp4a(PtxValue a, PtxValue b, PtxValue sum) {
  return portable_dot<typename std::conditional<std::is_signed<A>::value, signed char, unsigned char>::type,
                      typename std::conditional<std::is_signed<B>::value, signed char, unsigned char>::type>(a, b, sum);
}
template <class To, class From> __device__ inline PtxValue ptx_cvt(PtxValue x) { From from = x; return (To)from; }
PTX_IF(is_integral) inline T ptx_whole(double value, bool from_double, PortableRounding way) {
  return value != value && (from_double || sizeof(T) == 8) ? T(1ull << (8 * sizeof(T) - 1)) : portable_to_integer<T>(value, way);
}
PTX_IF(is_floating_point) inline T ptx_whole(double value, bool, PortableRounding way) {
  return way == portable_rn ? rint(value) : way == portable_rz ? trunc(value) : way == portable_rd ? floor(value) : ceil(value);
}
#define PTX_WHOLE(name, way)                                                          \
  template <class To, class From> __device__ inline PtxValue ptx_cvt_##name(PtxValue x) { \
    From from = x;                                                                    \
    return ptx_whole<To>(from, sizeof from == 8, portable_##way);                     \
  }
PTX_WHOLE(rni, rn) PTX_WHOLE(rzi, rz) PTX_WHOLE(rmi, rd) PTX_WHOLE(rpi, ru)
// clang-format on
#endif  // PORTABLE
#endif  // GPUGUARD_PTX_H
