#include <immintrin.h>

#include "chips/backends/cpu.h"

typedef uint32_t Vector __attribute__((vector_size(64), may_alias));

static Vector add_ones(Vector total, Vector bits) {
  return total + (Vector)_mm512_popcnt_epi32((__m512i)bits);
}

static uint32_t total_ones(Vector total) {
  return _mm512_reduce_add_epi32((__m512i)total);
}

#include "chips/backends/cpu_score.inc"
#include "chips/backends/cpu_search.inc"

const CpuKernels AVX512_KERNELS = {run, count_correct, measure};
