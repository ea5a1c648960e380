// The CUDA back end's host side: cuda.c opens the device and scores, cuda_search.c evolves
// circuits, and cuda_rules.c learns rules.
#pragma once

#include "chips/backends/backend.h"
#include "chips/backends/cuda_launch.h"
#include "gpu/gpu.h"

typedef enum {
  SCORE_IN_SHARED,
  SCORE_IN_GLOBAL,
  HAND_OVER,
  BREED,
  CROWN,
  CHOOSE_TEST,
  UPDATE_ROWS,
  PUBLISH,
  KERNEL_COUNT
} Kernel;

// Device memory that is kept, and grown when a call needs more.
typedef struct {
  CuPointer address;
  size_t size;
} Arena;

typedef struct {
  Gpu gpu;
  CuStream stream;
  CuModule modules[3];
  CuFunction kernels[KERNEL_COUNT];
  Arena correct, slots, rules;  // the counts in the first are 0 between calls
  uint32_t *handed;             // pinned, and as large
  uint64_t *rule_journal;
} Cuda;

static inline void *device_pointer(CuPointer address) {
  return (void *)(uintptr_t)address;
}

bool cuda_check(const Cuda *cuda, CuResult result, const char *doing, gg_chips_error *error);
CuResult cuda_launch(const Cuda *cuda, Kernel kernel, uint32_t blocks, uint32_t width,
                     uint32_t height, uint32_t shared_bytes, void *argument);
CuResult cuda_reserve(const Cuda *cuda, Arena *arena, size_t size);
// Naps until a count in pinned memory, which a kernel writes, is above `count`.
CuResult cuda_await(const Cuda *cuda, const uint64_t *pinned, uint64_t count, long nap_nanoseconds);

bool cuda_rules_run(RuleSearch *search, const SearchRun *run, gg_chips_error *error);
bool cuda_search_open(CircuitSearch *search, gg_chips_error *error);
void cuda_search_close(CircuitSearch *search);
bool cuda_search_run(CircuitSearch *search, const SearchRun *run, gg_chips_error *error);
