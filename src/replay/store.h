// What a buffer holds, as plain data that the host and the kernels both read. Every pointer in a
// Store leads into one allocation on the buffer's device.
//
// Priorities are integers, counted in units of 2^-fraction_bits. So sums are exact: they can't
// drift, and what is drawn depends neither on the tree's shape nor on the order of additions.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "gpuguard/replay.h"

#ifdef __CUDACC__
#define SHARED static __device__ __forceinline__
#else
#define SHARED static inline __attribute__((always_inline))
#endif

enum {
  MAX_LEVELS = 11,
  GROUP_BITS = 8,  // a group of 2^8 leaves caches its lowest priority
  GROUP_SIZE = 1 << GROUP_BITS,
  MAX_PIECES = 128,
  MIN_POSTS = 1024,
};
#define NO_PRIORITY UINT64_MAX

// All that changes, bar rows and priorities. Checkpoints hold it as it stands here.
typedef struct {
  int64_t added;
  int64_t head;  // added % capacity
  uint64_t seed, samples;
  uint64_t highest;
  double beta, beta_increment;
  uint64_t empty_samples, stale_ids, invalid_ids, invalid_errors;
} State;

// Which entry a sampled row is copied from.
typedef enum { FROM_DRAWN, FROM_LAST_STEP, FROM_GOAL, FROM_NOWHERE } Origin;

typedef struct {
  char *rows;  // NULL for a column that the settings don't name
  char *output;
  uint32_t row_bytes;
  uint8_t word_bytes;  // the widest load, up to 16 bytes, that divides a row
  uint8_t dtype;
  uint8_t origin;
} Column;

// The start of the allocation. Past `state`, only kernels use it.
typedef struct {
  State state;
  uint64_t inverted_lowest;  // ~(the buffer's lowest priority), so that 0 is a fresh start
  uint32_t finished_blocks;
  Column columns[GG_REPLAY_MAX_COLUMNS];
  Column pieces[MAX_PIECES];  // the narrow columns, cut into single words
  Column wide[GG_REPLAY_MAX_COLUMNS];
} Tables;

typedef struct {
  uint64_t *levels[MAX_LEVELS];  // leaves first; the last has one node's children, and no root
  uint64_t *group_lowest;        // 0 where it must be found again
  int32_t level_count;
} Tree;

typedef struct {
  double alpha, eps, fraction_bits;
  double max_units;
  float max_error;
} Scale;

typedef struct {
  Column terminated, truncated, episode_id, reward, goal, achieved;
  int64_t num_envs, n_step;
  uint64_t relabel_below;  // the probability, out of 2^32
  double squared_tolerance;
  float gamma, success_reward, failure_reward;
  int32_t goal_length;
  gg_replay_strategy strategy;
} Episodes;

typedef struct {
  Tables *tables;
  int64_t capacity;
  int32_t column_count, piece_count, wide_count;
  Tree tree;
  Scale scale;
  uint64_t *posts;  // see post_of
  int64_t *ids, *goal_ids;
  float *weights, *discounts;
  int32_t *steps;
  Episodes episodes;
} Store;

typedef struct {
  int64_t count;    // rows to store
  int64_t skipped;  // earlier rows that these would overwrite: they only use up ids
  const char *rows[GG_REPLAY_MAX_COLUMNS];
} AddCall;

typedef struct {
  uint64_t stratum;  // 2^64 / count
  double beta;       // negative: keep the state's
  int32_t count;
  int32_t parts;  // blocks that share one entry's wide rows
  bool uniform, scale_by_buffer;
} SampleCall;

typedef struct {
  const int64_t *ids;
  const float *errors;
  int64_t count;
} UpdateCall;

// The stored entries. An entry's position counts from the oldest.
typedef struct {
  int64_t oldest_id, oldest_slot, size, capacity;
} Window;

SHARED Window window_of(const State *state, int64_t capacity) {
  bool full = state->added >= capacity;
  Window window = {full ? state->added - capacity : 0, full ? state->head : 0,
                   full ? capacity : state->added, capacity};
  return window;
}

SHARED int64_t wrap(int64_t index, int64_t length) {
  return index >= length ? index - length : index;
}

SHARED int64_t slot_at(const Window *window, int64_t position) {
  return wrap(window->oldest_slot + position, window->capacity);
}

SHARED int64_t position_of(const Window *window, int64_t slot) {
  return wrap(slot + window->capacity - window->oldest_slot, window->capacity);
}

SHARED int64_t at_most(int64_t value, int64_t limit) {
  return value < limit ? value : limit;
}

SHARED int64_t divide_up(int64_t amount, int64_t unit) {
  return (amount + unit - 1) / unit;
}

SHARED int64_t first_added_slot(const State *state, const AddCall *call, int64_t capacity) {
  return call->skipped ? (state->head + call->skipped) % capacity : state->head;
}

SHARED void finish_add(State *state, const AddCall *call, int64_t capacity) {
  state->head = wrap(first_added_slot(state, call, capacity) + call->count, capacity);
  state->added += call->skipped + call->count;
}

SHARED double beta_for(const State *state, const SampleCall *call) {
  return call->beta < 0 ? state->beta : call->beta;
}

SHARED void finish_sample(State *state, const SampleCall *call, bool empty) {
  double beta = beta_for(state, call), next = beta + state->beta_increment;
  state->beta = next <= 1 ? next : beta < 1 ? 1 : beta;
  state->samples++;
  state->empty_samples += empty;
}

// The counter of the reason to skip this update, or NULL to apply it.
SHARED uint64_t *reason_to_skip(const Store *store, const Window *window, int64_t id, float error) {
  State *state = &store->tables->state;
  if (id < 0 || id >= window->oldest_id + window->size) return &state->invalid_ids;
  if (id < window->oldest_id) return &state->stale_ids;
  bool in_range = error <= store->scale.max_error && error >= -store->scale.max_error;
  return in_range ? NULL : &state->invalid_errors;
}
