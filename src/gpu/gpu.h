// One CUDA device, through its primary context, which PyTorch, CuPy and JAX use too; so memory and
// streams can be shared with them. Driver calls go between gpu_enter and gpu_leave.
#pragma once

#include <stdbool.h>

#include "gpu/driver.h"

typedef struct {
  const Driver *cu;
  CuContext context;
  int device;
  char name[128];
  size_t memory_bytes;
  int multiprocessors;
  int max_shared_bytes;  // for one block, once a kernel opts in
  int capability;        // 90 for sm_90
} Gpu;

bool gpu_open(Gpu *gpu, int ordinal, GpuError *error);
// Does nothing to a zeroed Gpu, or to one that failed to open.
void gpu_close(Gpu *gpu);

// Makes the device's context current on this thread. Pass the result to gpu_leave, which
// restores the caller's.
bool gpu_enter(const Gpu *gpu);
void gpu_leave(const Gpu *gpu, bool switched);

// True on success; otherwise the error reads "<doing>: <the driver's words>".
bool gpu_check(const Gpu *gpu, CuResult result, const char *doing, GpuError *error);

// Loads an image embedded by gg_embed_kernels and finds `count` extern "C" kernels in it. The
// caller unloads *module. An empty image, from a build without nvcc, is an error that says so.
bool gpu_load_kernels(const Gpu *gpu, const char *image, size_t image_size,
                      const char *const *names, size_t count, CuModule *module, CuFunction *kernels,
                      GpuError *error);
