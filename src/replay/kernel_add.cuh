// Adding. Each row of the grid copies one column into the ring, and one more row sets priorities.
// The block that finishes last moves the head, which all the others have read by then.
#pragma once

#include "replay/kernel_tree.cuh"

SHARED void copy_into_ring(const Column &column, const char *rows, int64_t first_slot,
                           int64_t count, int64_t capacity) {
  unsigned alignment = (unsigned)reinterpret_cast<uintptr_t>(rows) | column.word_bytes;
  with_word(alignment & -alignment, [&](auto word) {
    using Word = decltype(word);
    const Word *__restrict__ from = reinterpret_cast<const Word *>(rows);
    Word *__restrict__ to = reinterpret_cast<Word *>(column.rows);
    int64_t row_words = column.row_bytes / sizeof word;
    for (int64_t i = (int64_t)blockIdx.x * THREADS + threadIdx.x; i < count * row_words;
         i += (int64_t)gridDim.x * THREADS) {
      to[wrap(first_slot * row_words + i, capacity * row_words)] = from[i];
    }
  });
}

// A warp takes 32 leaves under one parent, so that it tells the tree once.
SHARED void set_new_priorities(const Store &store, int64_t first_slot, int64_t count) {
  uint64_t highest = store.tables->state.highest;
  int64_t all_runs = divide_up(store.capacity, LANES);
  int64_t runs = lower(all_runs, count / LANES + 3);  // partial ones: first, last, the ring's end
  for (int64_t run = ((int64_t)blockIdx.x * THREADS + threadIdx.x) / LANES; run < runs;
       run += gridDim.x * (THREADS / LANES)) {
    int64_t slot = wrap(first_slot / LANES + run, all_runs) * LANES + LANE;
    uint64_t change = 0;
    if (slot < store.capacity && wrap(slot + store.capacity - first_slot, store.capacity) < count) {
      change = highest - store.tree.levels[0][slot];
      store.tree.levels[0][slot] = highest;
    }
    change = warp_running_sum(change);
    if (LANE == LANES - 1 && change) propagate(store.tree, slot, change);
  }
}

SHARED void add_entries(const Store &store, const AddCall &call) {
  Tables *tables = store.tables;
  int64_t first_slot = first_added_slot(&tables->state, &call, store.capacity);
  if ((int)blockIdx.y < store.column_count) {
    Column column = tables->columns[blockIdx.y];
    copy_into_ring(column, call.rows[blockIdx.y], first_slot, call.count, store.capacity);
  } else {
    set_new_priorities(store, first_slot, call.count);
  }
  __syncthreads();
  unsigned last = gridDim.x * gridDim.y - 1;
  if (threadIdx.x == 0 && atomicInc(&tables->finished_blocks, last) == last) {
    finish_add(&tables->state, &call, store.capacity);
  }
}
