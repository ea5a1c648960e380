// Sampling from tracks, and reading by id. An entry has a block, or several. The first warp finds
// the entry while the others plan the copy, and then each warp takes tasks from all the columns,
// so that narrow columns don't wait for each other. Weights are made as in kernel_sample.cuh.
#pragma once

#include "replay/entries.h"
#include "replay/kernel_sample.cuh"

struct Plan {
  Pick pick;
  Column columns[GG_REPLAY_MAX_COLUMNS];
  Cut cuts[GG_REPLAY_MAX_COLUMNS];
};

SHARED void plan_columns(const Store &store, Plan &plan) {
  int i = (int)threadIdx.x - LANES;
  if (i < 0 || i >= store.column_count) return;
  plan.columns[i] = store.tables->columns[i];
  plan.cuts[i] = cut_column(&store, &plan.columns[i]);
}

SHARED void copy_task(const Store &store, const Column &column, const Cut &cut, const Pick &pick,
                      char *output, unsigned task) {
  unsigned team = 1u << cut.team_bits;
  unsigned row = (task / cut.tasks_in_row << (5 - cut.team_bits)) + (LANE >> cut.team_bits);
  unsigned start = task % cut.tasks_in_row * LANES * WIDE_WORDS + LANE % team;
  if (row >= cut.rows) return;
  const char *source = picked_row(&store, &column, &pick, row);
  with_word(column.word_bytes, [&](auto zero) {
    using Word = decltype(zero);
    const Word *from = reinterpret_cast<const Word *>(source);
    Word *to = reinterpret_cast<Word *>(output + (uint64_t)row * column.row_bytes);
    unsigned length = column.row_bytes / sizeof zero;
    Word words[WIDE_WORDS] = {};
#pragma unroll
    for (int i = 0; i < WIDE_WORDS; i++) {
      if (from && start + i * team < length) words[i] = __ldg(&from[start + i * team]);
    }
#pragma unroll
    for (int i = 0; i < WIDE_WORDS; i++) {
      if (start + i * team < length) to[start + i * team] = words[i];
    }
  });
}

SHARED void copy_entry(const Store &store, const GatherCall &call, const Plan &plan, int64_t index,
                       int part) {
  constexpr int WARPS = WIDE_THREADS / LANES;
  unsigned task = part * WARPS + threadIdx.x / LANES, warps = call.sample.parts * WARPS;
  for (int i = 0; i < store.column_count; i++) {
    const Cut &cut = plan.cuts[i];
    for (; task < cut.tasks; task += warps) {
      const Column &column = plan.columns[i];
      char *output = (char *)call.into.columns[i] + index * cut.rows * column.row_bytes;
      copy_task(store, column, cut, plan.pick, output, task);
    }
    task -= cut.tasks;
  }
}

SHARED void sample_tracks(const Store &store, const GatherCall &call) {
  __shared__ Plan plan;
  const SampleCall &sample = call.sample;
  plan_columns(store, plan);
  follow_earlier_kernel(store);
  if (blockIdx.x == gridDim.x - 1) return weigh_batch<WIDE_THREADS>(store, sample);
  int index = blockIdx.x / sample.parts, part = blockIdx.x % sample.parts;
  uint64_t priority = 0;
  if (threadIdx.x < LANES) {
    const Tree &tree = sample.uniform ? store.tracks.drawable : store.tree;
    Children top = read_top(tree);
    State state = store.tables->state;
    Random random = philox(state.seed, index, state.samples);
    Leaf leaf = descend(tree, top, draw_fraction(&sample, index, random));
    Place place = place_of_slot(&store, &state, leaf.slot);
    Pick pick = pick_entry(&store, &call.into, &place, index, random, true, part == 0);
    if (LANE == 0) plan.pick = pick;
    priority = leaf.priority;
  }
  __syncthreads();
  if (threadIdx.x < LANES) post(store, part * sample.count + index, priority);
  copy_entry(store, call, plan, index, part);
}

SHARED void get_entries(const Store &store, const GatherCall &call) {
  __shared__ Plan plan;
  plan_columns(store, plan);
  int index = blockIdx.x / call.sample.parts, part = blockIdx.x % call.sample.parts;
  if (threadIdx.x < LANES) {
    Place place = readable_place(&store, &store.tables->state, call.ids[index]);
    Pick pick = pick_entry(&store, &call.into, &place, index, Random{}, false, part == 0);
    if (LANE == 0) plan.pick = pick;
    if (LANE == 0 && part == 0) call.into.weights[index] = place.position >= 0;
  }
  __syncthreads();
  copy_entry(store, call, plan, index, part);
}
