// Adding to tracks. A block serves one environment, and takes its rows a tile of rounds at a time:
// all threads compare frames, one finds the slots, and all copy. Last they settle the leaves.
#pragma once

#include "replay/kernel_tree.cuh"
#include "replay/tracks.h"

struct Tile {
  Track track;  // as it stands before the tile, until place_rows moves it on
  int64_t first_row;
  int rounds;
  bool matches[THREADS], ends[THREADS];
  Placement placements[THREADS];
  Column columns[GG_REPLAY_MAX_COLUMNS];
};

// Calls `action` for each word of each of the tile's rows, where the word suits both addresses.
template <typename Action>
SHARED void for_words(const Column &column, int rounds, const char *one, const char *other,
                      Action action) {
  unsigned alignment = (unsigned)(uintptr_t)one | (unsigned)(uintptr_t)other | column.word_bytes;
  with_word(alignment & -alignment, [&](auto word) {
    unsigned length = column.row_bytes / sizeof word;
    unsigned team = 1;  // threads that share a row
    while (team < THREADS && team < length) team *= 2;
    for (int round = threadIdx.x / team; round < rounds; round += THREADS / team) {
      action(word, round, threadIdx.x % team, team, length);
    }
  });
}

template <typename Word>
SHARED bool differs(Word a, Word b) {
  return a != b;
}

SHARED bool differs(uint4 a, uint4 b) {
  return (a.x ^ b.x) | (a.y ^ b.y) | (a.z ^ b.z) | (a.w ^ b.w);
}

SHARED void compare_frames(const Store &store, const TrackCall &call, Tile &tile, int64_t env) {
  for (int i = 0; i < store.column_count; i++) {
    if (call.next_of[i] < 0) continue;
    const Column &column = tile.columns[i];
    for_words(column, tile.rounds, call.rows[i], call.rows[call.next_of[i]],
              [&](auto word, int round, unsigned first, unsigned team, unsigned length) {
                using Word = decltype(word);
                int64_t row = tile.first_row + round * call.members;
                auto *given = (const Word *)(call.rows[i] + row * column.row_bytes);
                auto *before =
                    (const Word *)frame_before(&store, &call, &column, i, tile.track, env, row);
                bool different = false;
                for (unsigned at = first; at < length; at += team) {
                  different |= differs(given[at], before[at]);
                }
                if (different) tile.matches[round] = false;
              });
  }
}

SHARED void copy_rows(const Store &store, const TrackCall &call, const Tile &tile) {
  for (int i = 0; i < store.column_count; i++) {
    const Column &column = tile.columns[i];
    for_words(column, tile.rounds, call.rows[i], nullptr,
              [&](auto word, int round, unsigned first, unsigned team, unsigned length) {
                using Word = decltype(word);
                int64_t row = tile.first_row + round * call.members;
                auto *__restrict__ from = (const Word *)(call.rows[i] + row * column.row_bytes);
                auto *__restrict__ to =
                    (Word *)destination(&store, &call, &column, i, tile.placements[round]);
                for (unsigned at = first; to && at < length; at += team) to[at] = from[at];
              });
  }
}

SHARED void add_tile(const Store &store, const TrackCall &call, Tile &tile, int64_t env) {
  if ((int)threadIdx.x < tile.rounds) {
    int64_t row = tile.first_row + threadIdx.x * call.members;
    tile.matches[threadIdx.x] = keeps_episode_id(&store, &call, tile.track, env, row);
    tile.ends[threadIdx.x] = ends_episode(&store, &call, row);
  }
  __syncthreads();
  compare_frames(store, call, tile, env);
  __syncthreads();
  if (threadIdx.x == 0) {
    Track track = tile.track;
    for (int i = 0; i < tile.rounds; i++) {
      tile.placements[i] = place_step(&store, &track, env, tile.matches[i], tile.ends[i]);
    }
    tile.track = track;
  }
  __syncthreads();
  copy_rows(store, call, tile);
  __syncthreads();
}

// Of members that name the same environment, the first has it.
SHARED bool is_repeated(const TrackCall &call, int64_t env) {
  bool found = false;
  for (unsigned i = threadIdx.x; i < blockIdx.x; i += THREADS) found |= call.indices[i] == env;
  return __syncthreads_or(found);
}

SHARED void add_to_track(const Store &store, const TrackCall &call) {
  __shared__ Tile tile;
  State *state = &store.tables->state;
  int64_t env = env_of_member(&store, &call, blockIdx.x);
  if (env < 0 || (call.indices && is_repeated(call, env))) {
    if (threadIdx.x == 0 && call.indices) atomicAdd(atomic(&state->invalid_ids), call.rounds);
    return;
  }
  Track before = store.tracks.of_env[env];
  uint64_t highest = state->highest;
  if ((int)threadIdx.x < store.column_count) {
    tile.columns[threadIdx.x] = store.tables->columns[threadIdx.x];
  }
  if (threadIdx.x == 0) tile.track = before;
  int64_t most = at_most(THREADS, store.tracks.length / 2);  // no slot twice in a tile
  for (int64_t done = 0; done < call.rounds; done += most) {
    if (threadIdx.x == 0) {
      tile.first_row = done * call.members + blockIdx.x;
      tile.rounds = (int)at_most(call.rounds - done, most);
    }
    __syncthreads();
    add_tile(store, call, tile, env);
  }
  Unsettled steps = unsettled_by(&store, state, before, tile.track);
  for (int64_t i = threadIdx.x; i < steps.count; i += THREADS) {
    Change change = settle(&store, &steps, tile.track, env, i, highest);
    if (change.priority) propagate(store.tree, change.slot, change.priority);
    if (change.drawable) add_above(store.tracks.drawable, change.slot, change.drawable);
  }
  if (threadIdx.x > 0) return;
  store.tracks.of_env[env] = tile.track;
  atomicAdd(atomic(reinterpret_cast<uint64_t *>(&state->added)), call.rounds);
}
