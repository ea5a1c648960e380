// Where the GPU's busy time goes.
#pragma once

#include "run/profile/profile.h"
#include "run/symbols/kernel/kernels.h"

typedef struct {
  const char *name;    // "train.py:41", or the kernel's; interned
  const Frame *place;  // NULL for a kernel
  double us, calls;    // work that overlaps is counted for each
} GpuTime;

// Appends a GpuTime for each of the user's lines, or for each kernel.
void gpu_time_sum(GArray *list, const Profile *profile, const Process *process, Kernels *kernels,
                  bool by_line);
// The same in a mean step, the longest first.
GArray *gpu_time_per_step(const GArray *sums, const Profile *profile);
