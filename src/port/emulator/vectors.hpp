// Vector types and the built-in variables.
#pragma once

// clang-format off
#define EMU_VECTORS_BUT_3(name, T)                                              \
  struct name##1 { T x; };                                                      \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                            \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  inline name##1 make_##name##1(T x) { return {x}; }                            \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                    \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }            \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
#define EMU_VECTORS(name, T) struct name##3 { T x, y, z; }; EMU_VECTORS_BUT_3(name, T)

EMU_VECTORS(char, signed char) EMU_VECTORS(uchar, unsigned char)
EMU_VECTORS(short, short)      EMU_VECTORS(ushort, unsigned short)
EMU_VECTORS(int, int)          EMU_VECTORS_BUT_3(uint, unsigned)
EMU_VECTORS(long, long)        EMU_VECTORS(ulong, unsigned long)
EMU_VECTORS(float, float)      EMU_VECTORS(double, double)
EMU_VECTORS(longlong, long long) EMU_VECTORS(ulonglong, unsigned long long)
    // clang-format on

    struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
};

extern "C" uint3 threadIdx, blockIdx, blockDim, gridDim;
static constexpr int warpSize = EMU_WIDTH;

#if EMU_HIP
#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#endif
