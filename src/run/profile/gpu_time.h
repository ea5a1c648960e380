// Where the GPU's busy time goes.
#pragma once

#include "run/profile/profile.h"
#include "run/symbols/kernel/kernels.h"

typedef struct {
  const char *name;    // the kernel's, or a gpu_time_line_key(); interned
  const Frame *place;  // NULL for a kernel
  double us, calls;    // work that overlaps is counted for each
} GpuTime;

// The same in whatever folder a profile is written or read.
const char *gpu_time_line_key(const Frame *place);
// Appends a GpuTime for each of the user's lines, or for each kernel.
void gpu_time_sum(GArray *list, const Profile *profile, const Process *process, Kernels *kernels,
                  bool by_line);
// The same in a mean step, the longest first, and with names such as "train.py:41".
GArray *gpu_time_per_step(const GArray *sums, const Profile *profile);
