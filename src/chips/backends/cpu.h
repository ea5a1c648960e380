// The CPU's kernels, built once for each instruction set from cpu_score.inc and cpu_search.inc.
#pragma once

#include <stddef.h>

#include "chips/score/op.h"
#include "chips/search/moves.h"

// A move is measured this many words at a time, in scratch rows of that length: one for each node,
// and MEASURE_EXTRA_ROWS more.
enum { MEASURE_WORDS = 256, MEASURE_EXTRA_ROWS = 5 };

typedef struct {
  // `rows` holds a tile of each feature and has room for the slots. Returns the output's row.
  const uint32_t *(*run)(const Op *ops, uint32_t count, uint32_t *rows);
  // `labels` is a tile of the positive samples and then one of the negative.
  uint32_t (*count_correct)(const uint32_t *output, const uint32_t *labels);
  void (*measure)(const Rules *rules, const Genome *genome, const Move *move, Samples samples,
                  uint32_t *scratch, Counts *counts);
} CpuKernels;

extern const CpuKernels AVX512_KERNELS, AVX2_KERNELS, PORTABLE_KERNELS;
