// Where the GPU's busy time goes.
#pragma once

#include "run/profile/profile.h"
#include "run/symbols/kernel/kernels.h"

typedef struct {
  const char *name;    // "train.py:41", or the kernel's; interned
  const Frame *place;  // NULL for a kernel
  double us, calls;    // in a mean step; work that overlaps is counted for each
} GpuTime;

// Of GpuTime, the longest first: by the user's line, or by kernel.
GArray *gpu_time_list(const Profile *profile, const Process *process, Kernels *kernels,
                      bool by_line);
// What work is called: its kernel, or else its driver call.
const char *work_name(const Process *process, Kernels *kernels, uint32_t site, uint32_t kernel);
