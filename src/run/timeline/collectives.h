// Which launches carry out a collective.
#pragma once

#include "log/recording.h"
#include "run/timeline/steps.h"
#include "run/timeline/timeline.h"

// Names the collectives of one communicator and kind, and of about one size, alike in all their
// ranks. 0 for any other launch.
uint32_t collective_key(const Process *process, const Event *launch, uint32_t kernel);

// The tasks as they would be if no collective took longer than `cap_us`. A launch that found the
// queue full then finds room. With `parts_us`, by task, the cap is on that part of each. The caller
// frees them.
GArray *collectives_cap(const GArray *tasks, double cap_us, const double *parts_us);

static inline bool task_is_steady_collective(const Task *task) {
  return task->collective && task->phase == PHASE_STEPS;
}

// False where only the kernel's name was seen, so that the key may cover any size.
static inline bool collective_has_size(uint32_t key) {
  return key & 1;
}
