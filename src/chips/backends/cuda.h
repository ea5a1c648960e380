// The CUDA back end's host side: cuda.c opens the device and scores, and cuda_search.c evolves.
#pragma once

#include "chips/backends/backend.h"
#include "chips/backends/cuda_launch.h"
#include "gpu/gpu.h"

typedef enum { SCORE_IN_SHARED, SCORE_IN_GLOBAL, BREED, CROWN, KERNEL_COUNT } Kernel;

// Device memory that is kept, and grown when a call needs more.
typedef struct {
  CuPointer address;
  size_t size;
} Arena;

typedef struct {
  Gpu gpu;
  CuStream stream;
  CuModule modules[2];
  CuFunction kernels[KERNEL_COUNT];
  Arena correct, slots;
} Cuda;

static inline void *device_pointer(CuPointer address) {
  return (void *)(uintptr_t)address;
}

bool cuda_check(const Cuda *cuda, CuResult result, const char *doing, gg_chips_error *error);
CuResult cuda_launch(const Cuda *cuda, Kernel kernel, uint32_t blocks, uint32_t width,
                     uint32_t height, uint32_t shared_bytes, void *argument);

bool cuda_search_open(gg_chips_search *search, gg_chips_error *error);
void cuda_search_close(gg_chips_search *search);
bool cuda_search_run(gg_chips_search *search, const SearchRun *run, gg_chips_error *error);
