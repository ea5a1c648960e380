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
  MAX_FANOUT = 64,
  GROUP_BITS = 8,  // a group of 2^8 leaves caches its lowest priority
  GROUP_SIZE = 1 << GROUP_BITS,
  MAX_PIECES = 128,
  MIN_POSTS = 1024,
};
#define NO_PRIORITY UINT64_MAX

// All that changes, bar rows, priorities and tracks. Checkpoints hold it as it stands here.
typedef struct {
  int64_t added;  // since the last clear
  int64_t head;   // added % capacity; 0 with tracks
  uint64_t seed, samples;
  uint64_t highest;
  double beta, beta_increment;
  uint64_t empty_samples, stale_ids, invalid_ids, invalid_errors;
  int64_t cleared;  // added before it
} State;

// Which entry a sampled row is copied from.
typedef enum { FROM_DRAWN, FROM_LAST_STEP, FROM_GOAL, FROM_NOWHERE } Origin;

typedef struct {
  char *rows;  // NULL for a column that the settings don't name
  char *output;
  uint32_t row_bytes;
  uint8_t word_bytes;  // the widest load, up to 16 bytes, that divides a row
  uint8_t dtype;
  uint8_t origin : 2;
  uint8_t later : 1;  // next frames: it shares another column's rows, and takes them a step on
  uint8_t zero_padded : 1;
  uint8_t stack;  // frames in a sample, from 1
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
  int32_t *ages;  // NULL without tracks
  int64_t num_envs, n_step;
  uint64_t relabel_below;  // the probability, out of 2^32
  double squared_tolerance;
  float gamma, success_reward, failure_reward;
  int32_t goal_length;
  gg_replay_strategy strategy;
} Episodes;

// One environment's ring: see tracks.h. Checkpoints hold it as it stands here.
typedef struct {
  int64_t used;  // slots, since the last clear
  int64_t head;  // used % length
  int32_t age;   // of its latest step
  int32_t open;  // that step did not end an episode
} Track;

typedef struct {
  Track *of_env;
  Tree drawable;    // leaves of 1 and 0, for uniform samples; it has no group_lowest
  int64_t length;   // of each track; 0 for one plain ring
  int32_t history;  // steps before an entry that its sample reads
  int32_t sequence, burn_in, stride;  // a `sequence` of 0 stands for single steps
  bool whole_only, has_fillers;
  double max_share;
} Tracks;

// Where describe_sample writes.
typedef struct {
  int64_t *ids, *goal_ids;
  float *discounts;
  int32_t *steps;
  float *rewards;
} Described;

typedef struct {
  Tables *tables;
  int64_t capacity;
  int32_t column_count, piece_count, wide_count, reward_column;
  Tree tree;
  Scale scale;
  uint64_t *posts;  // see post_of
  float *weights;
  Described described;
  Episodes episodes;
  Tracks tracks;
} Store;

typedef struct {
  int64_t count;    // rows to store
  int64_t skipped;  // earlier rows that these would overwrite: they only use up ids
  const char *rows[GG_REPLAY_MAX_COLUMNS];
} AddCall;

// An add to tracks: `rounds` times a row for each of `members` environments.
typedef struct {
  int64_t members, rounds;
  const int64_t *indices;  // NULL: all environments
  const uint8_t *mask;     // NULL: every member
  const char *rows[GG_REPLAY_MAX_COLUMNS];
  int8_t next_of[GG_REPLAY_MAX_COLUMNS];     // the column with each one's next frames, or -1
  int8_t terminated, truncated, episode_id;  // likewise columns
} TrackCall;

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

typedef struct {
  SampleCall sample;
  const int64_t *ids;  // to read, in place of a draw
  gg_replay_batch into;
} GatherCall;

// Turns `width` errors for each sequence into one.
typedef struct {
  const int64_t *ids;
  const float *errors;
  float *combined;
  int64_t count, width;
} StepsCall;

// The memory that a clear sets to zero: the trees and the tracks.
typedef struct {
  uint64_t *words;
  int64_t count;
} ClearCall;

// The stored entries. An entry's position counts from the oldest.
typedef struct {
  int64_t oldest_id, oldest_slot, size, capacity;
} Window;

SHARED Window window_at(int64_t first_id, int64_t added, int64_t head, int64_t capacity) {
  bool full = added >= capacity;
  Window window = {first_id + (full ? added - capacity : 0), full ? head : 0,
                   full ? capacity : added, capacity};
  return window;
}

SHARED Window window_of(const State *state, int64_t capacity) {
  return window_at(state->cleared, state->added, state->head, capacity);
}

SHARED bool has_tracks(const Store *store) {
  return store->tracks.length > 0;
}

// Above every id from before the last clear, as a row takes at most two slots of one track.
SHARED int64_t first_tracked_id(const Store *store, const State *state) {
  return state->cleared * 2 * store->episodes.num_envs;
}

SHARED int32_t steps_in_sample(const Store *store) {
  return store->tracks.sequence ? store->tracks.burn_in + store->tracks.sequence : 1;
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

SHARED uint64_t first_priority(const Store *store) {
  return UINT64_C(1) << (int)store->scale.fraction_bits;
}

SHARED void finish_clear(const Store *store) {
  State *state = &store->tables->state;
  state->cleared += state->added;
  state->added = state->head = 0;
  state->highest = first_priority(store);
}
