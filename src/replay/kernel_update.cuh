// Updating. A block applies a short run of the updates. Of duplicate ids the last must win, so the
// block puts its own in a hash table in shared memory and looks every later one up in it. Each leaf
// then has one writer, and blocks need not wait for each other.
#pragma once

#include "replay/entries.h"
#include "replay/kernel_tree.cuh"

constexpr int BUCKETS = 16 * UPDATE_SHARE;  // sparse, as a warp waits for its longest search
constexpr int READ_AHEAD = 4;
constexpr unsigned long long NO_ID = ~0ull;

struct Claims {
  unsigned long long id[BUCKETS];
  int last_update[BUCKETS];
};

struct Update {
  int64_t id;
  float error;
};

SHARED Update read_update(const UpdateCall &call, int index) {
  return index < call.count ? Update{call.ids[index], call.errors[index]} : Update{-1, NAN};
}

SHARED unsigned first_bucket(uint64_t id) {
  return ((unsigned)id * 0x9E3779B9u >> 16) % BUCKETS;
}

SHARED unsigned claim(Claims &claims, uint64_t id) {
  for (unsigned bucket = first_bucket(id);; bucket = (bucket + 1) % BUCKETS) {
    uint64_t found = atomicCAS(&claims.id[bucket], NO_ID, id);
    if (found == NO_ID || found == id) return bucket;
  }
}

SHARED void contest(Claims &claims, uint64_t id, int index) {
  for (unsigned bucket = first_bucket(id);; bucket = (bucket + 1) % BUCKETS) {
    uint64_t found = claims.id[bucket];
    if (found == NO_ID) return;
    if (found != id) continue;
    atomicMax(&claims.last_update[bucket], index);
    return;
  }
}

SHARED void read_ahead(const UpdateCall &call, int index, Update *updates) {
#pragma unroll
  for (int i = 0; i < READ_AHEAD; i++) updates[i] = read_update(call, index + i * THREADS);
}

// `updates` holds this thread's first round, from `index` on. An id that has been claimed is
// valid, so only the error can make a later update of it void.
SHARED void contest_all(const Store &store, const UpdateCall &call, Claims &claims, int index,
                        Update *updates) {
  while (index < call.count) {
#pragma unroll
    for (int i = 0; i < READ_AHEAD; i++, index += THREADS) {
      if (is_valid_error(&store, updates[i].error)) contest(claims, updates[i].id, index);
    }
    read_ahead(call, index, updates);
  }
}

SHARED void update_priorities(const Store &store, const UpdateCall &call, bool tracked) {
  __shared__ Claims claims;
  for (int i = threadIdx.x; i < BUCKETS; i += THREADS) {
    claims.id[i] = NO_ID;
    claims.last_update[i] = -1;
  }
  __syncthreads();
  follow_earlier_kernel(store);

  int index = blockIdx.x * UPDATE_SHARE + threadIdx.x;
  Update updates[READ_AHEAD];
  read_ahead(call, index, updates);
  State state = store.tables->state;
  Update mine = updates[0];
  bool owned = threadIdx.x < UPDATE_SHARE && index < call.count;
  Target target = owned ? target_of(&store, &state, mine.id, mine.error, tracked) : Target{};
  if (owned && target.skipped) atomicAdd(atomic(target.skipped), 1);
  bool applies = owned && !target.skipped;
  uint64_t old = applies ? store.tree.levels[0][target.slot] : 0;
  unsigned bucket = applies ? claim(claims, mine.id) : 0;
  __syncthreads();

  uint64_t priority = applies ? priority_of(&store.scale, mine.error) : 0;
  if (priority > state.highest) atomicMax(atomic(&store.tables->state.highest), priority);
  contest_all(store, call, claims, index, updates);
  __syncthreads();

  if (!applies || claims.last_update[bucket] != index) return;
  store.tree.levels[0][target.slot] = priority;
  propagate(store.tree, target.slot, priority - old);
}

// A warp for each sequence.
SHARED void combine_errors(const Store &store, const StepsCall &call) {
  follow_earlier_kernel(store);
  int64_t index = ((int64_t)blockIdx.x * THREADS + threadIdx.x) / LANES;
  if (index >= call.count) return;
  float error = sequence_error(&store, &call, index);
  if (LANE == 0) call.combined[index] = error;
}
