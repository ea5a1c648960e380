#include "chips/backends/cpu.h"

// The compiler turns this into SSE2, NEON or plain integers.
typedef uint32_t Vector __attribute__((vector_size(16), may_alias));

static Vector add_ones(Vector total, Vector bits) {
  bits -= bits >> 1 & 0x55555555;
  bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
  bits = (bits + (bits >> 4)) & 0x0f0f0f0f;
  bits += bits >> 8;
  return total + ((bits + (bits >> 16)) & 0xff);
}

static uint32_t total_ones(Vector total) {
  return total[0] + total[1] + total[2] + total[3];
}

#include "chips/backends/cpu_score.inc"
#include "chips/backends/cpu_search.inc"

const CpuKernels PORTABLE_KERNELS = {run, count_correct, measure};
