// Written by `gpuguard port`. Free to use and change, under the MIT licence.
//
// CUDA's min() and max(). HIP's own take two ints on the host, whatever they are given, and on the
// device they turn an int and an unsigned into a double.
#if !defined(GPUGUARD_MIN_MAX_H) && defined(__HIP__) && defined(__clang__)
#define GPUGUARD_MIN_MAX_H

extern "C++" {
#include <hip/hip_runtime.h>

#include <type_traits>

// The attribute wins a tie with Clang's template. A NaN gives way, as in fmin().
// clang-format off
#define PORTABLE_EXTREME(name, beats)                                                                          \
  template <class A, class B,                                                                                  \
            typename std::enable_if<std::is_arithmetic<A>::value && std::is_arithmetic<B>::value, int>::type = 0> \
  __host__ __device__ inline decltype(A() + B())(name)(A a, B b) __attribute__((enable_if(true, ""))) {        \
    decltype(A() + B()) x = a, y = b;                                                                          \
    return y beats x || x != x ? y : x;                                                                        \
  }
PORTABLE_EXTREME(min, <)
PORTABLE_EXTREME(max, >)
// clang-format on
}
#endif  // GPUGUARD_MIN_MAX_H
