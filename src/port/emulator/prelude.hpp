// Included before each emulated file. EMU_HIP chooses HIP's names and AMD's behaviour over CUDA's
// and NVIDIA's. Neither side knows the other's names, so a name that was not ported is an error.
#pragma once

#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <type_traits>

#include "core.h"

// __global__, __device__, __shared__, __launch_bounds__ and <<< >>> are rewritten after
// preprocessing.
#define __host__
#define __device__ __device__
#define __constant__
#define __managed__
#define __noinline__
#define __forceinline__ inline
#define __builtin_align__ __align__
#define __builtin_assume(condition)
#define __builtin_assume_aligned(at, ...) ((void *)(at))
// For arithmetic that no lane can see another do: it runs without the memory hooks.
#if EMU_LOCKSTEP
#define EMU_QUICK __attribute__((no_sanitize("thread")))
#else
#define EMU_QUICK
#endif
// A barrier is known by the address that it is called from.
#define EMU_IN_PLACE __attribute__((always_inline)) inline
#define __align__(bytes) __attribute__((aligned(bytes)))

#if EMU_HIP
#define __HIPCC__ 1
#define __HIP__ 1
#define __HIP_PLATFORM_AMD__ 1
#define __HIP_DEVICE_COMPILE__ 1
#define __AMDGCN_WAVEFRONT_SIZE EMU_WIDTH
#define __AMDGCN_WAVEFRONT_SIZE__ EMU_WIDTH
#if EMU_WIDTH == 64
#define __GFX9__ 1
#endif
#define HIP_INCLUDE_HIP_HIP_RUNTIME_H
#define HIP_INCLUDE_HIP_HIP_RUNTIME_API_H
#define HIP_VERSION 60400000
#define EMU_API(name) hip##name
#define EMU_EITHER(cuda, hip) hip
#else
#define __CUDACC__ 1
#define __NVCC__ 1
#define __CUDA_ARCH__ 900
#define __CUDA_RUNTIME_H__
#define __CUDA_RUNTIME_API_H__
#define __DRIVER_TYPES_H__
#define __grid_constant__
#define CUDART_VERSION 13000
#define CUDA_VERSION 13000
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0
#define CUDART_CB
#define EMU_API(name) cuda##name
#define EMU_EITHER(cuda, hip) cuda
#endif

// clang-format off
#include "vectors.hpp"
#include "runtime.hpp"
#include "arithmetic.hpp"
#include "wavefront.hpp"
#if !EMU_HIP
#include "gpuguard_ptx.h"  // NVIDIA's own, as far as a GPU has shown them to be the same
#endif
// clang-format on
