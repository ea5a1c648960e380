// Updating. A block applies a short run of the updates. Of duplicate ids the last must win, so the
// block puts its own in a hash table in shared memory and looks every later one up in it. Each leaf
// then has one writer, and blocks need not wait for each other.
#pragma once

#include "replay/kernel_tree.cuh"

constexpr int BUCKETS = 16 * UPDATE_SHARE;  // sparse, as a warp waits for its longest search
constexpr int READ_AHEAD = 4;
constexpr unsigned NO_ENTRY = ~0u;

struct Claims {
  unsigned position[BUCKETS];
  int last_update[BUCKETS];
};

struct Update {
  int64_t id;
  float error;
};

SHARED Update read_update(const UpdateCall &call, int index) {
  return index < call.count ? Update{call.ids[index], call.errors[index]} : Update{-1, 0};
}

SHARED unsigned first_bucket(unsigned position) {
  return (position * 0x9E3779B9u >> 16) % BUCKETS;
}

SHARED unsigned claim(Claims &claims, unsigned position) {
  for (unsigned bucket = first_bucket(position);; bucket = (bucket + 1) % BUCKETS) {
    unsigned found = atomicCAS(&claims.position[bucket], NO_ENTRY, position);
    if (found == NO_ENTRY || found == position) return bucket;
  }
}

SHARED void contest(Claims &claims, unsigned position, int index) {
  for (unsigned bucket = first_bucket(position);; bucket = (bucket + 1) % BUCKETS) {
    unsigned found = claims.position[bucket];
    if (found == position) atomicMax(&claims.last_update[bucket], index);
    if (found == position || found == NO_ENTRY) return;
  }
}

SHARED void read_ahead(const UpdateCall &call, int index, Update *updates) {
#pragma unroll
  for (int i = 0; i < READ_AHEAD; i++) updates[i] = read_update(call, index + i * THREADS);
}

// `updates` holds this thread's first round, from `index` on.
SHARED void contest_all(const Store &store, const UpdateCall &call, const Window &window,
                        Claims &claims, int index, Update *updates) {
  while (index < call.count) {
#pragma unroll
    for (int i = 0; i < READ_AHEAD; i++, index += THREADS) {
      if (reason_to_skip(&store, &window, updates[i].id, updates[i].error)) continue;
      contest(claims, updates[i].id - window.oldest_id, index);
    }
    read_ahead(call, index, updates);
  }
}

SHARED void update_priorities(const Store &store, const UpdateCall &call) {
  __shared__ Claims claims;
  State *state = &store.tables->state;
  int index = blockIdx.x * UPDATE_SHARE + threadIdx.x;
  Update updates[READ_AHEAD];
  read_ahead(call, index, updates);
  Window window = window_of(state, store.capacity);
  uint64_t highest = state->highest;
  for (int i = threadIdx.x; i < BUCKETS; i += THREADS) {
    claims.position[i] = NO_ENTRY;
    claims.last_update[i] = -1;
  }
  __syncthreads();

  Update mine = updates[0];
  bool owned = threadIdx.x < UPDATE_SHARE && index < call.count;
  uint64_t *skipped = reason_to_skip(&store, &window, mine.id, mine.error);
  if (owned && skipped) atomicAdd(atomic(skipped), 1);
  bool applies = owned && !skipped;
  int64_t slot = applies ? slot_at(&window, mine.id - window.oldest_id) : 0;
  uint64_t old = applies ? store.tree.levels[0][slot] : 0;
  unsigned bucket = applies ? claim(claims, mine.id - window.oldest_id) : 0;
  __syncthreads();

  uint64_t priority = applies ? priority_of(&store.scale, mine.error) : 0;
  if (priority > highest) atomicMax(atomic(&state->highest), priority);
  contest_all(store, call, window, claims, index, updates);
  __syncthreads();

  if (!applies || claims.last_update[bucket] != index) return;
  store.tree.levels[0][slot] = priority;
  propagate(store.tree, slot, priority - old);
}
