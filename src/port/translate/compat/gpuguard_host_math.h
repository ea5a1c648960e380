// Written by `gpuguard port`. Free to use and change, under the MIT licence.
//
// Functions that CUDA has on the host too, and HIP only on the device. Each is a template, so that
// the C library's is preferred where it has one.
#if !defined(GPUGUARD_HOST_MATH_H) && defined(__HIP__) && defined(__clang__)
#define GPUGUARD_HOST_MATH_H

extern "C++" {
#include <hip/hip_runtime.h>
#include <math.h>

// clang-format off
#define PORTABLE_ON_HOST(name, result)                                  \
  template <int = 0> __host__ double name(double x) { return result; }  \
  template <int = 0> __host__ float name##f(float x) { return (float)name((double)x); }
PORTABLE_ON_HOST(rsqrt, 1 / sqrt(x))
PORTABLE_ON_HOST(rcbrt, 1 / cbrt(x))
PORTABLE_ON_HOST(normcdf, erfc(-x * M_SQRT1_2) / 2)
// clang-format on
}
#endif  // GPUGUARD_HOST_MATH_H
