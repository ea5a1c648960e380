// Written by `gpuguard port`. Free to use and change, under the MIT licence.
//
// CUDA's intrinsics that HIP lacks, in plain C++: __name is portable_name. Each is a template, so
// that a program's own function of the same name is preferred.
#ifndef GPUGUARD_INTRINSICS_H
#define GPUGUARD_INTRINSICS_H

#ifndef __CUDACC__
#include <hip/hip_runtime.h>
#endif
#if defined(__HIPCC__) || defined(__CUDACC__)
#include <type_traits>

#define PORTABLE     \
  template <int = 0> \
  __host__ __device__ inline

// clang-format off
template <class To, class From> __host__ __device__ inline To portable_bits(const From &from) {
  To to = To();
  __builtin_memcpy((void *)&to, (const void *)&from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

// Most cache hints change no result. Loads that pass the first cache see other blocks' stores.
template <class T> __device__ inline T portable_ldcs(const T *at) { return *at; }
template <class T> __device__ inline T portable_ldca(const T *at) { return *at; }
template <class T> __device__ inline T portable_ldlu(const T *at) { return *at; }
template <class T> __device__ inline T portable_ldcv(const T *at) {
  typedef typename std::conditional<alignof(T) % 8 == 0, unsigned long long,
          typename std::conditional<alignof(T) % 4 == 0, unsigned,
          typename std::conditional<alignof(T) % 2 == 0, unsigned short, unsigned char>::type>::type>::type Bare;
  typedef Bare __attribute__((may_alias)) Word;
  struct { Bare words[sizeof(T) / sizeof(Bare)]; } copy;
  for (unsigned i = 0; i < sizeof(T) / sizeof(Bare); i++) copy.words[i] = ((const volatile Word *)at)[i];
  return portable_bits<T>(copy);
}
template <class T> __device__ inline T portable_ldcg(const T *at) { return portable_ldcv(at); }
#define PORTABLE_STORE(name) \
  template <class T> __device__ inline void portable_##name(T *at, typename std::remove_cv<T>::type value) { *at = value; }
PORTABLE_STORE(stcs) PORTABLE_STORE(stcg) PORTABLE_STORE(stwb) PORTABLE_STORE(stwt)

#ifndef __CUDACC__
// For half, bfloat16 and their pairs. A value of 16 bits is swapped with the word that holds it.
template <class T, typename std::enable_if<std::is_class<T>::value && sizeof(T) <= 4, int>::type = 0>
__device__ inline T atomicAdd(T *at, typename std::remove_cv<T>::type value) {
  unsigned *word = (unsigned *)((size_t)at & ~(size_t)3), shift = (size_t)at % 4 * 8;
  for (unsigned seen = *word, mask = ~0u >> (32 - 8 * sizeof(T)) << shift;;) {
    T old = portable_bits<T>(seen >> shift);
    unsigned found = atomicCAS(word, seen, (seen & ~mask) | portable_bits<unsigned>(T(old + value)) << shift);
    if (found == seen) return old;
    seen = found;
  }
}
#endif

// CUDA promises only a sleep of at most twice the time. One unit of s_sleep is about 64 cycles.
template <int = 0> __device__ inline void portable_nanosleep(unsigned nanoseconds) {
#ifdef __AMDGCN__
  for (unsigned slept = 64; slept <= nanoseconds && slept < 1000000; slept += 64) __builtin_amdgcn_s_sleep(1);
#endif
  (void)nanoseconds;
}

// SIMD in a word: `a` and `b` are each byte, or each half, of the arguments.
#define PORTABLE_EACH(name, Element, result)                                         \
  PORTABLE unsigned portable_##name(unsigned x, unsigned y = 0) {                    \
    const int bits = 8 * sizeof(Element), all = (1 << bits) - 1;                     \
    const int low = std::is_signed<Element>::value ? -(all / 2) - 1 : 0, high = low + all; \
    unsigned word = 0;                                                               \
    for (int at = 0; at < 32; at += bits) {                                          \
      int a = (Element)(x >> at), b = (Element)(y >> at);                            \
      word |= (unsigned)((result) & all) << at;                                      \
      (void)b, (void)high;                                                           \
    }                                                                                \
    return word;                                                                     \
  }
#define PORTABLE_SIGNED(name, result) PORTABLE_EACH(name##2, short, result) PORTABLE_EACH(name##4, signed char, result)
#define PORTABLE_UNSIGNED(name, result) PORTABLE_EACH(name##2, unsigned short, result) PORTABLE_EACH(name##4, unsigned char, result)
#define PORTABLE_BOTH(name, result) PORTABLE_SIGNED(name##s, result) PORTABLE_UNSIGNED(name##u, result)
#define PORTABLE_ORDER(name, is) PORTABLE_BOTH(vcmp##name, -(a is b)) PORTABLE_BOTH(vset##name, int(a is b))
#define PORTABLE_CLAMP(value) ((value) < low ? low : (value) > high ? high : (value))
PORTABLE_UNSIGNED(vadd, a + b) PORTABLE_SIGNED(vaddss, PORTABLE_CLAMP(a + b)) PORTABLE_UNSIGNED(vaddus, PORTABLE_CLAMP(a + b))
PORTABLE_UNSIGNED(vsub, a - b) PORTABLE_SIGNED(vsubss, PORTABLE_CLAMP(a - b)) PORTABLE_UNSIGNED(vsubus, PORTABLE_CLAMP(a - b))
PORTABLE_SIGNED(vabs, a < 0 ? -a : a) PORTABLE_SIGNED(vabsss, PORTABLE_CLAMP(a < 0 ? -a : a))
PORTABLE_SIGNED(vneg, -a) PORTABLE_SIGNED(vnegss, PORTABLE_CLAMP(-a))
PORTABLE_SIGNED(vavgs, (a + b + (a + b >= 0)) >> 1) PORTABLE_UNSIGNED(vavgu, (a + b + 1) >> 1) PORTABLE_UNSIGNED(vhaddu, (a + b) >> 1)
PORTABLE_BOTH(vabsdiff, a < b ? b - a : a - b) PORTABLE_BOTH(vmax, a < b ? b : a) PORTABLE_BOTH(vmin, a < b ? a : b)
PORTABLE_UNSIGNED(vcmpeq, -(a == b)) PORTABLE_UNSIGNED(vseteq, int(a == b))
PORTABLE_UNSIGNED(vcmpne, -(a != b)) PORTABLE_UNSIGNED(vsetne, int(a != b))
PORTABLE_ORDER(lt, <) PORTABLE_ORDER(le, <=) PORTABLE_ORDER(gt, >) PORTABLE_ORDER(ge, >=)
#define PORTABLE_SAD(kind, bits)                                                     \
  PORTABLE unsigned portable_vsad##kind(unsigned x, unsigned y) {                    \
    unsigned sum = 0;                                                                \
    for (unsigned rest = portable_vabsdiff##kind(x, y); rest; rest >>= bits) sum += rest & ((1u << bits) - 1); \
    return sum;                                                                      \
  }
PORTABLE_SAD(s2, 16) PORTABLE_SAD(u2, 16) PORTABLE_SAD(s4, 8) PORTABLE_SAD(u4, 8)

// Maxima and minima of three, of a sum, or with a floor of 0; of words, or of their halves.
#define PORTABLE_DPX(most, kind, Word, pick, add)                                                                 \
  PORTABLE Word portable_vi##most##3_##kind(Word a, Word b, Word c) { return pick(pick(a, b), c); }                      \
  PORTABLE Word portable_viadd##most##_##kind(Word a, Word b, Word c) { return pick((Word)add(a, b), c); }
#define PORTABLE_DPX_RELU(most, kind, Word, pick, floor)                                                                 \
  PORTABLE Word portable_vi##most##_##kind##_relu(Word a, Word b) { return floor(pick(a, b), (Word)0); }                 \
  PORTABLE Word portable_vi##most##3_##kind##_relu(Word a, Word b, Word c) { return floor(portable_vi##most##3_##kind(a, b, c), (Word)0); } \
  PORTABLE Word portable_viadd##most##_##kind##_relu(Word a, Word b, Word c) { return floor(portable_viadd##most##_##kind(a, b, c), (Word)0); }
#define PORTABLE_DPX_WHICH(most, beats, sign, Word, Half)                                                                \
  PORTABLE Word portable_vib##most##_##sign##32(Word a, Word b, bool *first) { return (*first = a beats b) ? a : b; }    \
  PORTABLE unsigned portable_vib##most##_##sign##16x2(unsigned a, unsigned b, bool *high, bool *low) {                   \
    *high = (Half)(a >> 16) beats (Half)(b >> 16), *low = (Half)a beats (Half)b;                                         \
    return portable_v##most##sign##2(a, b);                                                                              \
  }
#define PORTABLE_SUM(a, b) ((unsigned)(a) + (unsigned)(b))
#define PORTABLE_DPX_ALL(most, beats)                                                                                    \
  template <class T> __host__ __device__ inline T portable_##most(T a, T b) { return a beats b ? a : b; }                \
  PORTABLE_DPX(most, s32, int, portable_##most, PORTABLE_SUM) PORTABLE_DPX(most, u32, unsigned, portable_##most, PORTABLE_SUM) \
  PORTABLE_DPX(most, s16x2, unsigned, portable_v##most##s2, portable_vadd2) PORTABLE_DPX(most, u16x2, unsigned, portable_v##most##u2, portable_vadd2) \
  PORTABLE_DPX_RELU(most, s32, int, portable_##most, portable_max) PORTABLE_DPX_RELU(most, s16x2, unsigned, portable_v##most##s2, portable_vmaxs2) \
  PORTABLE_DPX_WHICH(most, beats, s, int, short) PORTABLE_DPX_WHICH(most, beats, u, unsigned, unsigned short)
PORTABLE_DPX_ALL(max, >=) PORTABLE_DPX_ALL(min, <=)

// The built-in atomics. These have the system's scope, which serves for every other.
enum { portable_NV_ATOMIC_RELAXED, portable_NV_ATOMIC_CONSUME, portable_NV_ATOMIC_ACQUIRE, portable_NV_ATOMIC_RELEASE, portable_NV_ATOMIC_ACQ_REL, portable_NV_ATOMIC_SEQ_CST };
enum { portable_NV_THREAD_SCOPE_THREAD, portable_NV_THREAD_SCOPE_BLOCK, portable_NV_THREAD_SCOPE_CLUSTER, portable_NV_THREAD_SCOPE_DEVICE, portable_NV_THREAD_SCOPE_SYSTEM };
template <class T> __device__ inline T portable_nv_atomic_load_n(T *at, int order, int = 0) { return __atomic_load_n(at, order); }
template <class T> __device__ inline void portable_nv_atomic_store_n(T *at, typename std::remove_cv<T>::type value, int order, int = 0) { __atomic_store_n(at, value, order); }

// Adds the products of the elements of `a` with as many bytes of `b`.
template <class A, class B> __host__ __device__ inline unsigned portable_dot(unsigned a, unsigned b, unsigned sum) {
  for (unsigned i = 0; i < 4 / sizeof(A); i++) sum += (A)(a >> 8 * sizeof(A) * i) * (B)(b >> 8 * i);
  return sum;
}
#define PORTABLE_DOT(name, Sum, Vector, Bytes, A, B, skipped)                        \
  PORTABLE Sum portable_##name(Sum a, Sum b, Sum sum) { return portable_dot<A, B>(a, (unsigned)b >> skipped, sum); } \
  PORTABLE Sum portable_##name(Vector a, Bytes b, Sum sum) { return portable_##name(portable_bits<Sum>(a), portable_bits<Sum>(b), sum); }
PORTABLE_DOT(dp4a, int, char4, char4, signed char, signed char, 0)
PORTABLE_DOT(dp4a, unsigned, uchar4, uchar4, unsigned char, unsigned char, 0)
PORTABLE_DOT(dp2a_lo, int, short2, char4, short, signed char, 0)
PORTABLE_DOT(dp2a_hi, int, short2, char4, short, signed char, 16)
PORTABLE_DOT(dp2a_lo, unsigned, ushort2, uchar4, unsigned short, unsigned char, 0)
PORTABLE_DOT(dp2a_hi, unsigned, ushort2, uchar4, unsigned short, unsigned char, 16)

// Directed rounding. `error` has the sign of the exact result less the nearest float.
enum PortableRounding { portable_rn, portable_rz, portable_rd, portable_ru };
PORTABLE float portable_round(float nearest, double error, PortableRounding way) {
  unsigned bits = portable_bits<unsigned>(nearest);
  bool negative = bits >> 31, down = way == portable_rd || (way == portable_rz && !negative);
  if (way == portable_rn || !(down ? error < 0 : error > 0)) return nearest;
  return portable_bits<float>(down == negative ? bits + 1 : bits - 1);
}
PORTABLE float portable_fadd(float a, float b, PortableRounding way) {
  float sum = a + b, large = fabsf(a) < fabsf(b) ? b : a, small = fabsf(a) < fabsf(b) ? a : b;
  if (sum == 0 && way == portable_rd)  // an exact zero is negative, unless both are +0
    return portable_bits<float>((portable_bits<unsigned>(a) | portable_bits<unsigned>(b)) & 0x80000000u);
  return portable_round(sum, ((double)large - sum) + small, way);
}
PORTABLE float portable_fdiv(float a, float b, PortableRounding way) {
  float quotient = (float)((double)a / b);
  return portable_round(quotient, ((double)a - (double)quotient * b) * b, way);
}
#define PORTABLE_ROUNDED(way)                                                                                  \
  PORTABLE float portable_fadd_##way(float a, float b) { return portable_fadd(a, b, portable_##way); }         \
  PORTABLE float portable_fsub_##way(float a, float b) { return portable_fadd(a, -b, portable_##way); }        \
  PORTABLE float portable_fdiv_##way(float a, float b) { return portable_fdiv(a, b, portable_##way); }         \
  PORTABLE float portable_frcp_##way(float a) { return portable_fdiv(1, a, portable_##way); }                  \
  PORTABLE float portable_fmul_##way(float a, float b) {                                                       \
    double exact = (double)a * b;                                                                              \
    return portable_round((float)exact, exact - (float)exact, portable_##way);                                 \
  }                                                                                                            \
  PORTABLE float portable_fsqrt_##way(float a) {                                                               \
    float root = (float)sqrt((double)a);                                                                       \
    return portable_round(root, a - (double)root * root, portable_##way);                                      \
  }
PORTABLE_ROUNDED(rz) PORTABLE_ROUNDED(rd) PORTABLE_ROUNDED(ru)
// CUDA never fuses these with another operation, and exact sums and products rely on that. HIP's
// own are plain operators, and its square root is approximate.
#ifdef __clang__
#define PORTABLE_UNFUSED _Pragma("clang fp contract(off)")
#else
#define PORTABLE_UNFUSED
#endif
#define PORTABLE_NEAREST(name, sign)                                                                \
  PORTABLE float portable_f##name##_rn(float a, float b) { PORTABLE_UNFUSED return a sign b; }      \
  PORTABLE double portable_d##name##_rn(double a, double b) { PORTABLE_UNFUSED return a sign b; }
PORTABLE_NEAREST(add, +) PORTABLE_NEAREST(sub, -) PORTABLE_NEAREST(mul, *)
PORTABLE float portable_fsqrt_rn(float a) { return sqrtf(a); }
PORTABLE float portable_tanhf(float x) { return tanhf(x); }

// To an integer as NVIDIA converts: the nearest that fits, and 0 for NaN.
template <class Integer> __host__ __device__ inline Integer portable_to_integer(double value, PortableRounding way) {
  const Integer high = (typename std::make_unsigned<Integer>::type)-1 >> std::is_signed<Integer>::value, low = ~high;
  value = way == portable_rn ? rint(value) : way == portable_rz ? trunc(value) : way == portable_rd ? floor(value) : ceil(value);
  return value != value ? 0 : value <= (double)low ? low : value >= (double)high ? high : (Integer)value;
}
// clang-format on

#endif  // a GPU compiler
#endif  // GPUGUARD_INTRINSICS_H
