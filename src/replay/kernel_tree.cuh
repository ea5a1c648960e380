// The sum tree on the GPU. A node has 64 children, which a warp reads with one load.
#pragma once

#include "replay/episodes.h"
#include "replay/launch.h"

constexpr unsigned ALL_LANES = ~0u;
constexpr int FANOUT = 1 << CUDA_FANOUT_BITS;
constexpr int PER_LANE = FANOUT / LANES;

SHARED unsigned long long *atomic(uint64_t *address) {
  return reinterpret_cast<unsigned long long *>(address);
}

SHARED uint64_t lower(uint64_t a, uint64_t b) {
  return a < b ? a : b;
}

SHARED uint64_t warp_lowest(uint64_t value) {
  for (int gap = 1; gap < LANES; gap *= 2) {
    value = lower(value, __shfl_xor_sync(ALL_LANES, value, gap));
  }
  return value;
}

// The sum over this lane and those before it.
SHARED uint64_t warp_running_sum(uint64_t value) {
  for (int gap = 1; gap < LANES; gap *= 2) {
    uint64_t before = __shfl_up_sync(ALL_LANES, value, gap);
    if (LANE >= gap) value += before;
  }
  return value;
}

struct alignas(PER_LANE > 1 ? 16 : 8) Children {
  uint64_t sum[PER_LANE];
};

struct Leaf {
  int64_t slot;  // negative if every priority is 0
  uint64_t priority;
};

// The leaf that lies `fraction` / 2^64 of the way through the total. The whole warp calls this.
SHARED Leaf descend(const Tree &tree, uint64_t fraction) {
  Leaf node = {0, 0};
  uint64_t target = 0;
  for (int level = tree.level_count - 1; level >= 0; level--) {
    Children mine =
        reinterpret_cast<const Children *>(tree.levels[level])[node.slot * LANES + LANE];
    uint64_t sum = 0;
    for (uint64_t child : mine.sum) sum += child;
    uint64_t through = warp_running_sum(sum);
    if (level == tree.level_count - 1) {
      target = share_of(__shfl_sync(ALL_LANES, through, LANES - 1), fraction);
    }
    int lane = FIRST_LANE_WHERE(through > target);
    if (lane < 0) return {-1, NO_PRIORITY};

    uint64_t rest = target - (through - sum), priority = mine.sum[0];
    int child = 0;
    for (int next = 1; next < PER_LANE; next++) {
      if (rest < priority) break;
      rest -= priority;
      priority = mine.sum[next];
      child = next;
    }
    target = __shfl_sync(ALL_LANES, rest, lane);
    node.priority = __shfl_sync(ALL_LANES, priority, lane);
    node.slot = node.slot * FANOUT + lane * PER_LANE + __shfl_sync(ALL_LANES, child, lane);
  }
  return node;
}

// Tells the levels above a leaf of its change. A fall wraps around, which adds up all the same.
SHARED void propagate(const Tree &tree, int64_t slot, uint64_t change) {
  tree.group_lowest[slot >> GROUP_BITS] = 0;
  for (int level = 1; level < tree.level_count; level++) {
    atomicAdd(atomic(&tree.levels[level][slot >> level * CUDA_FANOUT_BITS]), change);
  }
}

SHARED uint64_t lowest_in_group(const Tree &tree, int64_t group) {
  uint64_t lowest = NO_PRIORITY;
  for (int i = 0; i < GROUP_SIZE / LANES; i++) {
    uint64_t priority = tree.levels[0][group * GROUP_SIZE + i * LANES + LANE];
    if (priority) lowest = lower(lowest, priority);
  }
  return warp_lowest(lowest);
}

// A thread for each group of leaves; its warp helps if the group has changed.
SHARED void find_lowest(const Store &store, int64_t groups) {
  int64_t group = (int64_t)blockIdx.x * THREADS + threadIdx.x;
  uint64_t lowest = group < groups ? store.tree.group_lowest[group] : NO_PRIORITY;
  for (int lane; (lane = FIRST_LANE_WHERE(lowest == 0)) >= 0;) {
    uint64_t found = lowest_in_group(store.tree, group - LANE + lane);
    if (lane == LANE) store.tree.group_lowest[group] = lowest = found;
  }
  lowest = warp_lowest(lowest);
  if (LANE == 0) atomicMax(atomic(&store.tables->inverted_lowest), ~lowest);
}

// Calls `action` with a value of the unsigned type that is `bytes` wide.
template <typename Action>
SHARED void with_word(unsigned bytes, Action action) {
  if (bytes == 16) return action(uint4{});
  if (bytes == 8) return action(uint64_t{});
  if (bytes == 4) return action(uint32_t{});
  if (bytes == 2) return action(uint16_t{});
  action(uint8_t{});
}
