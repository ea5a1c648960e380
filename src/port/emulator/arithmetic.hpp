// Device arithmetic and atomics.
#pragma once

namespace emu {
template <class To, class From>
To bits(From from) {
  To to{};
  memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
  return to;
}

template <class T, class Change>
T atomic(T *at, Change change) {
  emu_atomic_begin();
  T old = *at;
  *at = change(old);
  emu_atomic_end(*at != old);
  return old;
}

// The nearest that fits, and 0 for NaN.
template <class Integer>
Integer clamped(long double x) {
  const Integer high = std::make_unsigned_t<Integer>(-1) >> std::is_signed_v<Integer>, low = ~high;
  return x != x ? 0 : x <= low ? low : x >= high ? high : (Integer)x;
}

// `direction` is -1 for down, 1 for up and 0 for the nearest.
template <class Real>
Real rounded(long double x, int direction) {
  Real nearest = x;
  bool overshoots = direction < 0 ? nearest > x : direction > 0 && nearest < x;
  return overshoots ? std::nextafter(nearest, Real(direction * INFINITY)) : nearest;
}

// HIP's bit counts are unsigned and CUDA's are not, which can change a comparison.
using Count = EMU_EITHER(int, unsigned);
}  // namespace emu

// clang-format off
#define EMU_MIN_MAX(Result, A, B)                                          \
  inline Result min(A a, B b) { return (Result)a < (Result)b ? a : b; }    \
  inline Result max(A a, B b) { return (Result)a > (Result)b ? a : b; }
#define EMU_INTEGER_MIN_MAX(T)                                             \
  EMU_MIN_MAX(T, T, T) EMU_MIN_MAX(unsigned T, unsigned T, unsigned T)     \
  EMU_MIN_MAX(unsigned T, unsigned T, T) EMU_MIN_MAX(unsigned T, T, unsigned T)
#define EMU_FLOAT_MIN_MAX(Result, A, B)                                    \
  inline Result min(A a, B b) { return fmin((Result)a, (Result)b); }       \
  inline Result max(A a, B b) { return fmax((Result)a, (Result)b); }
EMU_INTEGER_MIN_MAX(int) EMU_INTEGER_MIN_MAX(long) EMU_INTEGER_MIN_MAX(long long)
EMU_FLOAT_MIN_MAX(float, float, float) EMU_FLOAT_MIN_MAX(double, double, double)
EMU_FLOAT_MIN_MAX(double, float, double) EMU_FLOAT_MIN_MAX(double, double, float)

#if !EMU_HIP
#define __tanhf tanhf
inline unsigned umin(unsigned a, unsigned b) { return min(a, b); }
inline unsigned umax(unsigned a, unsigned b) { return max(a, b); }
#endif
inline emu::Count __popc(unsigned x) { return __builtin_popcount(x); }
inline emu::Count __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline emu::Count __ffs(int x) { return __builtin_ffs(x); }
inline emu::Count __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline unsigned __brev(unsigned x) {
  x = (x & 0x55555555) << 1 | (x >> 1 & 0x55555555);
  x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
  return __builtin_bswap32((x & 0x0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f));
}
inline unsigned long long __brevll(unsigned long long x) { return (uint64_t)__brev(x) << 32 | __brev(x >> 32); }
inline int __mul24(int a, int b) { return (a << 8 >> 8) * (b << 8 >> 8); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int __mulhi(int a, int b) { return (int64_t)a * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (uint64_t)a * b >> 32; }
inline unsigned long long __umul64hi(uint64_t a, uint64_t b) { return (unsigned __int128)a * b >> 64; }
inline unsigned __sad(int a, int b, unsigned sum) { return abs(a - b) + sum; }
inline unsigned __usad(unsigned a, unsigned b, unsigned sum) { return max(a, b) - min(a, b) + sum; }
inline long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
inline int __rhadd(int a, int b) { return ((int64_t)a + b + 1) >> 1; }
inline unsigned __uhadd(unsigned a, unsigned b) { return ((uint64_t)a + b) >> 1; }
inline unsigned __urhadd(unsigned a, unsigned b) { return ((uint64_t)a + b + 1) >> 1; }
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned choices) {
  uint64_t bytes = (uint64_t)high << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; i++) result |= (bytes >> 8 * (choices >> 4 * i & 7) & 255) << 8 * i;
  return result;
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by) {
  return ((uint64_t)high << 32 | low) << (by & 31) >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) {
  return ((uint64_t)high << 32 | low) >> (by & 31);
}

inline int __float_as_int(float x) { return emu::bits<int>(x); }
inline unsigned __float_as_uint(float x) { return emu::bits<unsigned>(x); }
inline float __int_as_float(int x) { return emu::bits<float>(x); }
inline float __uint_as_float(unsigned x) { return emu::bits<float>(x); }
inline long long __double_as_longlong(double x) { return emu::bits<long long>(x); }
inline double __longlong_as_double(long long x) { return emu::bits<double>(x); }
inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline int __double2loint(double x) { return __double_as_longlong(x); }
inline double __hiloint2double(int high, unsigned low) { return emu::bits<double>((uint64_t)high << 32 | low); }
#define EMU_TO_INTEGER(from, to, To, way, round) inline To __##from##2##to##_##way(from x) { return emu::clamped<To>(round(x)); }
#define EMU_TO_FLOAT(from, From, to, way, sign) inline to __##from##2##to##_##way(From x) { return emu::rounded<to>(x, sign); }
#define EMU_TO_FLOATS(from, From, to) \
  EMU_TO_FLOAT(from, From, to, rn, 0) EMU_TO_FLOAT(from, From, to, rd, -1) EMU_TO_FLOAT(from, From, to, ru, 1) EMU_TO_FLOAT(from, From, to, rz, x < 0 ? 1 : -1)
#define EMU_CONVERSIONS(real, name, Integer)                                                                   \
  EMU_TO_INTEGER(real, name, Integer, rn, rint) EMU_TO_INTEGER(real, name, Integer, rz, trunc)                 \
  EMU_TO_INTEGER(real, name, Integer, rd, floor) EMU_TO_INTEGER(real, name, Integer, ru, ceil) EMU_TO_FLOATS(name, Integer, real)
#define EMU_CONVERSIONS_OF(real)                                              \
  EMU_CONVERSIONS(real, int, int) EMU_CONVERSIONS(real, uint, unsigned)       \
  EMU_CONVERSIONS(real, ll, long long) EMU_CONVERSIONS(real, ull, unsigned long long)
EMU_CONVERSIONS_OF(float) EMU_CONVERSIONS_OF(double) EMU_TO_FLOATS(double, double, float)
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline double __fma_rn(double a, double b, double c) { return fma(a, b, c); }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __fdividef(float a, float b) { return a / b; }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline float __frsqrt_rn(float x) { return 1 / sqrt((double)x); }
inline double __dsub_rn(double a, double b) { return a - b; }
inline double __ddiv_rn(double a, double b) { return a / b; }
inline double __drcp_rn(double x) { return 1 / x; }
inline double __dsqrt_rn(double x) { return sqrt(x); }
inline float fdividef(float a, float b) { return a / b; }
inline float rcbrtf(float x) { return 1 / cbrtf(x); }
inline float norm3df(float a, float b, float c) { return sqrt((double)a * a + (double)b * b + (double)c * c); }
inline float rnorm3df(float a, float b, float c) { return 1 / norm3df(a, b, c); }
inline double rcbrt(double x) { return 1 / cbrt(x); }
inline double norm3d(double a, double b, double c) { return sqrt(a * a + b * b + c * c); }
inline double rnorm3d(double a, double b, double c) { return 1 / norm3d(a, b, c); }
inline float norm4df(float a, float b, float c, float d) { return hypot(hypot((double)a, b), hypot((double)c, d)); }
inline double rhypot(double a, double b) { return 1 / hypot(a, b); }
inline float rhypotf(float a, float b) { return rhypot(a, b); }
inline double erfcx(double x) { return expl((long double)x * x) * erfcl(x); }
inline float erfcxf(float x) { return erfcx(x); }
inline double erfcinv(double y) {
  double low = -30, high = 30;
  for (int i = 0; i < 70; i++) (erfc((low + high) / 2) > y ? low : high) = (low + high) / 2;
  return y > 0 && y < 2 ? low : y == 0 ? INFINITY : y == 2 ? -INFINITY : NAN;
}
inline float erfcinvf(float y) { return erfcinv(y); }
inline double erfinv(double y) { return erfcinv(1 - y); }
inline float erfinvf(float y) { return erfinv(y); }
inline double normcdfinv(double p) { return -M_SQRT2 * erfcinv(2 * p); }
inline float normcdfinvf(float p) { return normcdfinv(p); }
inline int __hadd(int a, int b) { return ((int64_t)a + b) >> 1; }
inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned by) { return by > 31 ? low : __funnelshift_l(low, high, by); }
inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned by) { return by > 31 ? high : __funnelshift_r(low, high, by); }
inline double normcdf(double x) { return erfc(-x * M_SQRT1_2) / 2; }
inline float normcdff(float x) { return normcdf(x); }
inline void sincospi(double x, double *sine, double *cosine) { sincos(x * M_PI, sine, cosine); }
inline void sincospif(float x, float *sine, float *cosine) { *sine = sin(x * M_PI), *cosine = cos(x * M_PI); }
inline long long clock64() { return emu_milliseconds(); }
template <class T> T __ldg(const T *at) { return *at; }

// Macros, because the C library declares or will declare these names.
#define rsqrtf(x) (1 / sqrtf(x))
#define rsqrt(x) (1 / sqrt(x))
#define sinpi(x) sin((x) * M_PI)
#define cospi(x) cos((x) * M_PI)
#define sinpif(x) ((float)sinpi(x))
#define cospif(x) ((float)cospi(x))
#define __fmaf_rn fmaf
#define __fsqrt_rn sqrtf
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __sincosf sincosf

#define EMU_SCOPED_ATOMIC(name, result)                           \
  template <class T, std::enable_if_t<!EMU_HIP || !std::is_class_v<T>, int> = 0> \
  T name(T *at, std::common_type_t<T> value) {                    \
    return emu::atomic(at, [=](T old) -> T { return result; });   \
  }
#define EMU_ATOMIC(name, result)                                                    \
  EMU_SCOPED_ATOMIC(atomic##name, result) EMU_SCOPED_ATOMIC(atomic##name##_system, result) \
  EMU_EITHER(EMU_SCOPED_ATOMIC(atomic##name##_block, result), )
EMU_ATOMIC(Add, old + value) EMU_ATOMIC(Sub, old - value) EMU_ATOMIC(Exch, value)
EMU_ATOMIC(And, old & value) EMU_ATOMIC(Or, old | value)  EMU_ATOMIC(Xor, old ^ value)
EMU_ATOMIC(Min, value < old ? value : old) EMU_ATOMIC(Max, value > old ? value : old)
EMU_ATOMIC(Inc, old >= value ? 0 : old + 1) EMU_ATOMIC(Dec, old == 0 || old > value ? value : old - 1)
template <class T> T atomicCAS(T *at, std::common_type_t<T> expected, std::common_type_t<T> value) {
  return emu::atomic(at, [=](T old) { return old == expected ? value : old; });
}
#define atomicCAS_system atomicCAS
#if !EMU_HIP
#define atomicCAS_block atomicCAS
#endif

inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}
// clang-format on
