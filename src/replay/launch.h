// The shapes that the kernels are compiled for and launched with.
#pragma once

#include "replay/store.h"

enum {
  CUDA_FANOUT_BITS = 6,
  THREADS = 256,
  WIDE_THREADS = 128,
  WIDE_WORDS = 4,       // loads that a thread has in flight while it copies a wide row
  UPDATE_SHARE = 64,    // updates that one block applies
  UPDATE_CHUNK = 8192,  // for one launch: each block reads all the ids after its own
};

// How kernel_gather.cuh cuts one sample of a column into tasks for a warp: several short rows, each
// for a team of lanes, or a part of a long one.
typedef struct {
  uint32_t rows, tasks, tasks_in_row, team_bits;
} Cut;

SHARED Cut cut_column(const Store *store, const Column *column) {
  uint32_t words = column->row_bytes / column->word_bytes;
  Cut cut = {(uint32_t)steps_in_sample(store) * column->stack, 0,
             (words - 1) / (32 * WIDE_WORDS) + 1, 0};
  while (cut.team_bits < 5 && (uint32_t)WIDE_WORDS << cut.team_bits < words) cut.team_bits++;
  if (column->origin == FROM_NOWHERE) return cut;
  cut.tasks = (((cut.rows - 1) >> (5 - cut.team_bits)) + 1) * cut.tasks_in_row;
  return cut;
}
