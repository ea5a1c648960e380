// Half precision and bfloat16. Each operation is done in double, and rounded once.
#pragma once

// clang-format off
namespace emu {
template <int Fraction>  // the bits after the point: 10, or 7 for bfloat16
struct Small {
  static constexpr int bias = (1 << (14 - Fraction)) - 1, infinity = 0x7fff >> Fraction << Fraction;
  unsigned short bits;

  Small() = default;
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>> Small(T value) : bits(encode(value)) {}
  template <int Other> explicit Small(Small<Other> value) : Small((float)value) {}
  EMU_QUICK operator float() const {
    int exponent = (bits & 0x7fff) >> Fraction, fraction = bits & ((1 << Fraction) - 1);
    float size = (bits & infinity) == infinity ? fraction ? NAN : INFINITY
                 : ldexpf(fraction + (exponent ? 1 << Fraction : 0), (exponent ? exponent : 1) - bias - Fraction);
    return bits >> 15 ? -size : size;
  }
  EMU_QUICK static unsigned short encode(double value) {
    if (value != value) return 0x7fff;
    int exponent = value == 0 ? -bias : ilogb(value), sign = __builtin_signbit(value) ? 0x8000 : 0;
    if (exponent > bias) return sign | infinity;
    if (exponent < 1 - bias) exponent = 1 - bias;
    return sign | (((exponent + bias - 1) << Fraction) + (int)rint(ldexp(__builtin_fabs(value), Fraction - exponent)));
  }
  Small &operator+=(Small b) { return *this = *this + b; }
  Small &operator-=(Small b) { return *this = *this - b; }
  Small &operator*=(Small b) { return *this = *this * b; }
  Small &operator/=(Small b) { return *this = *this / b; }
};

template <int Fraction>
struct alignas(4) Pair {
  Small<Fraction> x, y;
  Pair() = default;
  Pair(Small<Fraction> x, Small<Fraction> y) : x(x), y(y) {}
  Pair &operator+=(Pair b) { return *this = *this + b; }
  Pair &operator-=(Pair b) { return *this = *this - b; }
  Pair &operator/=(Pair b) { return *this = *this / b; }
  Pair &operator*=(Pair b) { return *this = *this * b; }
  bool operator!=(Pair b) const { return x.bits != b.x.bits || y.bits != b.y.bits; }
};

#define EMU_SMALL_OPERATOR(sign)                                                                                \
  template <int F> Small<F> operator sign(Small<F> a, Small<F> b) { return (double)(float)a sign (float)b; }    \
  template <int F> Pair<F> operator sign(Pair<F> a, Pair<F> b) { return {a.x sign b.x, a.y sign b.y}; }
EMU_SMALL_OPERATOR(+) EMU_SMALL_OPERATOR(-) EMU_SMALL_OPERATOR(*) EMU_SMALL_OPERATOR(/)
template <int F> Small<F> operator-(Small<F> a) { return -(float)a; }
template <int F> Pair<F> operator-(Pair<F> a) { return {-a.x, -a.y}; }
}  // namespace emu

#define EMU_SMALL_BINARY(S, P, name, result)                                             \
  inline S __h##name(S x, S y) { double a = (float)x, b = (float)y; return result; }     \
  inline P __h##name##2(P x, P y) { return {__h##name(x.x, y.x), __h##name(x.y, y.y)}; }
#define EMU_SMALL_TEST(S, P, name, is)                                                   \
  inline bool __h##name(S a, S b) { return (float)a is (float)b; }                       \
  inline P __h##name##2(P a, P b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; }
#define EMU_SMALL_UNARY(S, P, one, two, result)                                          \
  inline S one(S x) { float a = x; return result; }                                      \
  inline P two(P x) { return {one(x.x), one(x.y)}; }
#define EMU_SMALL_MATH(S, P, name, result) EMU_SMALL_UNARY(S, P, h##name, h2##name, result)
#define EMU_SMALL(S, P, name)                                                            \
  inline S __float2##name(float x) { return x; }                                         \
  inline S __double2##name(double x) { return x; }                                       \
  inline float __##name##2float(S x) { return x; }                                       \
  inline P __##name##2##name##2(S x) { return {x, x}; }                                  \
  inline P __halves2##name##2(S x, S y) { return {x, y}; }                               \
  inline P __float22##name##2_rn(float2 v) { return {v.x, v.y}; }                        \
  inline float2 __##name##22float2(P v) { return {v.x, v.y}; }                           \
  inline S __low2##name(P v) { return v.x; }                                             \
  inline S __high2##name(P v) { return v.y; }                                            \
  inline P __low2##name##2(P v) { return {v.x, v.x}; }                                   \
  inline P __high2##name##2(P v) { return {v.y, v.y}; }                                  \
  inline float __low2float(P v) { return v.x; }                                          \
  inline float __high2float(P v) { return v.y; }                                         \
  inline unsigned short __##name##_as_ushort(S x) { return x.bits; }                     \
  inline short __##name##_as_short(S x) { return x.bits; }                               \
  inline S __ushort_as_##name(unsigned short x) { return emu::bits<S>(x); }              \
  inline S __short_as_##name(short x) { return emu::bits<S>(x); }                        \
  inline bool __hisnan(S x) { return (float)x != (float)x; }                             \
  inline S __hfma(S a, S b, S c) { return (double)(float)a * (float)b + (float)c; }      \
  inline P __hfma2(P a, P b, P c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; } \
  inline P __h2div(P a, P b) { return a / b; }                                           \
  EMU_SMALL_BINARY(S, P, add, a + b) EMU_SMALL_BINARY(S, P, sub, a - b) EMU_SMALL_BINARY(S, P, mul, a * b) \
  EMU_SMALL_BINARY(S, P, div, a / b) EMU_SMALL_BINARY(S, P, max, fmax(a, b)) EMU_SMALL_BINARY(S, P, min, fmin(a, b)) \
  EMU_SMALL_TEST(S, P, eq, ==) EMU_SMALL_TEST(S, P, ne, !=) EMU_SMALL_TEST(S, P, lt, <)  \
  EMU_SMALL_TEST(S, P, le, <=) EMU_SMALL_TEST(S, P, gt, >) EMU_SMALL_TEST(S, P, ge, >=)  \
  EMU_SMALL_UNARY(S, P, __hneg, __hneg2, -a) EMU_SMALL_UNARY(S, P, __habs, __habs2, fabsf(a)) \
  EMU_SMALL_MATH(S, P, exp, expf(a)) EMU_SMALL_MATH(S, P, exp2, exp2f(a)) EMU_SMALL_MATH(S, P, log, logf(a)) \
  EMU_SMALL_MATH(S, P, log2, log2f(a)) EMU_SMALL_MATH(S, P, log10, log10f(a)) EMU_SMALL_MATH(S, P, exp10, exp10f(a)) \
  EMU_SMALL_MATH(S, P, ceil, ceilf(a)) EMU_SMALL_MATH(S, P, rint, rintf(a)) EMU_SMALL_MATH(S, P, trunc, truncf(a)) \
  EMU_SMALL_MATH(S, P, sqrt, sqrtf(a)) EMU_SMALL_MATH(S, P, rsqrt, 1 / sqrtf(a)) EMU_SMALL_MATH(S, P, rcp, 1 / a) \
  EMU_SMALL_MATH(S, P, sin, sinf(a)) EMU_SMALL_MATH(S, P, cos, cosf(a)) EMU_SMALL_MATH(S, P, floor, floorf(a))

typedef emu::Small<10> __half, half;
typedef emu::Pair<10> __half2, half2;
inline int __hisinf(__half x) { return __builtin_isinf_sign((float)x); }
inline __half __short2half_rn(short x) { return x; }
inline __half __ushort2half_rn(unsigned short x) { return x; }
inline unsigned __half2uint_rn(__half x) { return __float2uint_rn(x); }
inline __half2 __lowhigh2highlow(__half2 v) { return {v.y, v.x}; }
inline __half2 __lows2half2(__half2 a, __half2 b) { return {a.x, b.x}; }
inline __half2 __highs2half2(__half2 a, __half2 b) { return {a.y, b.y}; }
EMU_SMALL(__half, __half2, half)
inline __half __float2half_rn(float x) { return x; }
inline __half __int2half_rn(int x) { return x; }
inline __half __uint2half_rn(unsigned x) { return x; }
inline int __half2int_rn(__half x) { return lrintf(x); }
inline int __half2int_rz(__half x) { return (float)x; }
inline __half2 make_half2(__half x, __half y) { return {x, y}; }
inline __half2 __floats2half2_rn(float x, float y) { return {x, y}; }
inline __half2 __float2half2_rn(float x) { return {x, x}; }
// clang-format on
