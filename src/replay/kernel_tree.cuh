// The sum tree on the GPU. A node has 64 children, which a warp reads with one load.
#pragma once

#include "replay/episodes.h"
#include "replay/launch.h"

constexpr unsigned ALL_LANES = ~0u;
static_assert(1 << CUDA_FANOUT_BITS == 2 * LANES, "a lane reads two children");

SHARED unsigned long long *atomic(uint64_t *address) {
  return reinterpret_cast<unsigned long long *>(address);
}

// A kernel that calls this may be launched while the one before it still runs, which hides part of
// the gap between them. It must touch nothing that changes until then.
SHARED void follow_earlier_kernel([[maybe_unused]] const Store &store) {
#if __CUDA_ARCH__ >= 900
  // Meanwhile, the arguments come into the cache. The trap only keeps the loads from being dropped.
  static_assert((offsetof(Store, tree) + offsetof(Tree, level_count)) % 64 == 0,
                "one of the words must never be 0");
  unsigned seen = 0;
#pragma unroll
  for (unsigned i = 0; i < sizeof store / 4; i += 16) {
    seen |= reinterpret_cast<const unsigned *>(&store)[i];
  }
  asm volatile("{ .reg .pred p; setp.eq.u32 p, %0, 0; @p trap; }" ::"r"(seen));
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

SHARED uint64_t lower(uint64_t a, uint64_t b) {
  return a < b ? a : b;
}

SHARED uint64_t warp_lowest(uint64_t value) {
#if __CUDA_ARCH__ >= 800
  unsigned high = __reduce_min_sync(ALL_LANES, (unsigned)(value >> 32));
  return (uint64_t)high << 32 |
         __reduce_min_sync(ALL_LANES, value >> 32 == high ? (unsigned)value : ~0u);
#else
  for (int gap = 1; gap < LANES; gap *= 2) {
    value = lower(value, __shfl_xor_sync(ALL_LANES, value, gap));
  }
  return value;
#endif
}

// The sum over this lane and those before it.
SHARED uint64_t warp_running_sum(uint64_t value) {
#pragma unroll
  for (int gap = 1; gap < LANES; gap *= 4) {  // three rounds, as a round's shuffles overlap
    uint64_t before = 0;
#pragma unroll
    for (int back = gap; back < 4 * gap && back < LANES; back += gap) {
      uint64_t other = __shfl_up_sync(ALL_LANES, value, back);
      before += LANE >= back ? other : 0;
    }
    value += before;
  }
  return value;
}

struct alignas(16) Children {
  uint64_t first, second;
};

struct Leaf {
  int64_t slot;  // negative if every priority is 0
  uint64_t priority;
};

SHARED Children read_children(const Tree &tree, int level, unsigned parent) {
  return reinterpret_cast<const Children *>(tree.levels[level])[parent * LANES + LANE];
}

SHARED Children read_top(const Tree &tree) {
  return read_children(tree, tree.level_count - 1, 0);
}

// The leaf that lies `fraction` / 2^64 of the way through the total. The whole warp calls this.
// The caller reads the top level, so that it can arrive while the fraction is being made.
SHARED Leaf descend(const Tree &tree, Children top, uint64_t fraction) {
  uint64_t through = warp_running_sum(top.first + top.second);
  uint64_t total = __shfl_sync(ALL_LANES, through, LANES - 1);
  if (total == 0) return {-1, 0};
  uint64_t target = share_of(total, fraction);
  Children mine = top;
  unsigned node = 0;
  for (int level = tree.level_count - 1;;) {
    uint64_t middle = through - mine.second;
    int child = __popc(__ballot_sync(ALL_LANES, middle <= target)) +
                __popc(__ballot_sync(ALL_LANES, through <= target));
    node = node * 2 * LANES + child;
    if (level-- == 0) {
      return {node, __shfl_sync(ALL_LANES, child % 2 ? mine.second : mine.first, child / 2)};
    }
    uint64_t before = child % 2 ? middle : middle - mine.first;
    mine = read_children(tree, level, node);
    target -= __shfl_sync(ALL_LANES, before, child / 2);
    through = warp_running_sum(mine.first + mine.second);
  }
}

// Tells the levels above a leaf of its change. A fall wraps around, which adds up all the same.
SHARED void add_above(const Tree &tree, int64_t slot, uint64_t change) {
  for (int level = 1; level < tree.level_count; level++) {
    atomicAdd(atomic(&tree.levels[level][slot >> level * CUDA_FANOUT_BITS]), change);
  }
}

SHARED void propagate(const Tree &tree, int64_t slot, uint64_t change) {
  tree.group_lowest[slot >> GROUP_BITS] = 0;
  add_above(tree, slot, change);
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
