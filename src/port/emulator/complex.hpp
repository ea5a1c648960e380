// cuComplex.h and hip_complex.h.
#pragma once

// clang-format off
#define EMU_NAME(before, after) EMU_EITHER(before##cu##after, before##hip##after)
#define EMU_COMPLEX(Name, T, f)                                                                                  \
  typedef T##2 EMU_NAME(, Name);                                                                                 \
  inline T##2 EMU_NAME(make_, Name)(T x, T y) { return {x, y}; }                                                 \
  inline T EMU_NAME(, Creal##f)(T##2 a) { return a.x; }                                                          \
  inline T EMU_NAME(, Cimag##f)(T##2 a) { return a.y; }                                                          \
  inline T EMU_NAME(, Cabs##f)(T##2 a) { return hypot(a.x, a.y); }                                               \
  inline T##2 EMU_NAME(, Conj##f)(T##2 a) { return {a.x, -a.y}; }                                                \
  inline T##2 EMU_NAME(, Cadd##f)(T##2 a, T##2 b) { return {a.x + b.x, a.y + b.y}; }                             \
  inline T##2 EMU_NAME(, Csub##f)(T##2 a, T##2 b) { return {a.x - b.x, a.y - b.y}; }                             \
  inline T##2 EMU_NAME(, Cmul##f)(T##2 a, T##2 b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }     \
  inline T##2 EMU_NAME(, Cdiv##f)(T##2 a, T##2 b) {                                                              \
    T size = b.x * b.x + b.y * b.y;                                                                              \
    return {(a.x * b.x + a.y * b.y) / size, (a.y * b.x - a.x * b.y) / size};                                     \
  }
EMU_COMPLEX(FloatComplex, float, f) EMU_COMPLEX(DoubleComplex, double, )
typedef float2 EMU_NAME(, Complex);
inline float2 EMU_NAME(make_, Complex)(float x, float y) { return {x, y}; }
// clang-format on
