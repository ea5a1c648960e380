#include <immintrin.h>

#include "chips/backends/cpu.h"

typedef uint32_t Vector __attribute__((vector_size(32), may_alias));

// Looks up each half of each byte, and sums into the four 64-bit lanes. One table adds 4 and the
// other subtracts from 4, so the sum of absolute differences does the addition too.
static Vector add_ones(Vector total, Vector bits) {
  __m256i ones =
      _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
  __m256i four = _mm256_set1_epi8(4);
  __m256i low = _mm256_shuffle_epi8(_mm256_add_epi8(four, ones), (__m256i)(bits & 0x0f0f0f0f));
  __m256i high =
      _mm256_shuffle_epi8(_mm256_sub_epi8(four, ones), (__m256i)(bits >> 4 & 0x0f0f0f0f));
  return total + (Vector)_mm256_sad_epu8(low, high);
}

static uint32_t total_ones(Vector total) {
  return total[0] + total[2] + total[4] + total[6];
}

#include "chips/backends/cpu_score.inc"
#include "chips/backends/cpu_search.inc"

const CpuKernels AVX2_KERNELS = {run, count_correct, measure};
