// Sampling. A warp draws one entry, posts its priority and copies its narrow columns. Where there
// are wide columns, an entry has a block to itself, or several, to copy them.
//
// Weights need the whole batch's lowest priority. The grid's last block draws nothing: it watches
// the posts until all have come, writes the weights and moves the random counter on, while the
// others are still copying. No block waits for it, so it can't deadlock in any order of blocks.
#pragma once

#include "replay/kernel_tree.cuh"

constexpr int PIECES_PER_LANE = MAX_PIECES / LANES;
constexpr int POSTS_PER_THREAD = 4;

struct Draw {
  Sources sources;
  uint64_t priority;
};

SHARED Draw draw(const Store &store, const SampleCall &call, int index, int part) {
  Children top = read_top(store.tree);
  State state = store.tables->state;
  Window window = window_of(&state, store.capacity);
  Random random = philox(state.seed, index, state.samples);
  uint64_t fraction = draw_fraction(&call, index, random);
  Leaf leaf = call.uniform ? Leaf{-1, 0} : descend(store.tree, top, fraction);
  int64_t position = leaf.slot < 0 ? -1 : position_of(&window, leaf.slot);
  if (call.uniform && window.size > 0) {
    position = share_of(window.size, fraction);
    leaf.priority = position + 1;  // any value does that can't be known before the counter is read
  }
  bool silent = LANE != 0 || part != 0;
  return {describe_sample(&store, &store.described, &window, index, position, random, true, silent),
          leaf.priority};
}

SHARED void post(const Store &store, int at, uint64_t priority) {
  uint64_t value = priority ? post_of(priority) : NO_PRIORITY;
  __syncwarp();
  if (LANE == 0) static_cast<volatile uint64_t *>(store.posts)[at] = value;
}

struct Pieces {
  Column piece[PIECES_PER_LANE];
};

SHARED bool has_piece(const Store &store, int round) {
  return round * LANES + LANE < store.piece_count;
}

SHARED Pieces read_pieces(const Store &store) {
  Pieces mine = {};
#pragma unroll
  for (int i = 0; i < PIECES_PER_LANE; i++) {
    if (has_piece(store, i)) mine.piece[i] = store.tables->pieces[i * LANES + LANE];
  }
  return mine;
}

SHARED void write_piece(char *to, ulonglong2 word, unsigned offset, unsigned bytes) {
  uint64_t part = (offset & 8 ? word.y : word.x) >> (offset & 7) * 8;
  if (bytes == 16) *reinterpret_cast<ulonglong2 *>(to) = word;
  if (bytes == 8) *reinterpret_cast<uint64_t *>(to) = part;
  if (bytes == 4) *reinterpret_cast<uint32_t *>(to) = (uint32_t)part;
  if (bytes == 2) *reinterpret_cast<uint16_t *>(to) = (uint16_t)part;
  if (bytes == 1) *to = (char)part;
}

// Every lane loads the 16 bytes around its piece, so that columns of all widths share one load.
// `meanwhile` runs while the loads are on their way.
template <typename Action>
SHARED void copy_pieces(const Store &store, const Pieces &mine, Sources sources, int64_t index,
                        Action meanwhile) {
  ulonglong2 words[PIECES_PER_LANE] = {};
  unsigned offsets[PIECES_PER_LANE] = {};
#pragma unroll
  for (int i = 0; i < PIECES_PER_LANE; i++) {
    if (!has_piece(store, i) || sources.drawn < 0) break;
    const char *from = source_row(&store.episodes, &mine.piece[i], sources);
    offsets[i] = reinterpret_cast<uintptr_t>(from) % 16;
    words[i] = __ldg(reinterpret_cast<const ulonglong2 *>(from - offsets[i]));
  }
  meanwhile();
#pragma unroll
  for (int i = 0; i < PIECES_PER_LANE; i++) {
    if (!has_piece(store, i)) break;
    const Column &piece = mine.piece[i];
    write_piece(piece.output + index * piece.row_bytes, words[i], offsets[i], piece.word_bytes);
  }
}

SHARED void copy_wide_row(const Column &column, const char *row, int64_t index, int part,
                          int parts) {
  with_word(column.word_bytes, [&](auto zero) {
    using Word = decltype(zero);
    const Word *from = reinterpret_cast<const Word *>(row);
    Word *to = reinterpret_cast<Word *>(column.output + index * column.row_bytes);
    int length = column.row_bytes / sizeof zero, tile = WIDE_THREADS * WIDE_WORDS;
    for (int start = part * tile + threadIdx.x; start < length; start += parts * tile) {
      Word words[WIDE_WORDS] = {};
#pragma unroll
      for (int i = 0; i < WIDE_WORDS; i++) {
        int at = start + i * WIDE_THREADS;
        if (row && at < length) words[i] = __ldcs(&from[at]);
      }
#pragma unroll
      for (int i = 0; i < WIDE_WORDS; i++) {
        int at = start + i * WIDE_THREADS;
        if (at < length) to[at] = words[i];
      }
    }
  });
}

// Waits for this thread's posts from `start` on. Those past the end count as empty.
template <int BLOCK>
SHARED void await_posts(const Store &store, int start, int total, uint64_t *posts) {
  for (bool all = false; !all;) {
    all = true;
#pragma unroll
    for (int i = 0; i < POSTS_PER_THREAD; i++) {
      int at = start + i * BLOCK + threadIdx.x;
      posts[i] = at < total ? static_cast<volatile uint64_t *>(store.posts)[at] : NO_PRIORITY;
      all &= posts[i] != 0;
    }
  }
}

template <int BLOCK>
SHARED uint64_t block_lowest(uint64_t value) {
  __shared__ uint64_t of_warp[BLOCK / LANES];
  value = warp_lowest(value);
  if (LANE == 0) of_warp[threadIdx.x / LANES] = value;
  __syncthreads();
  for (uint64_t other : of_warp) value = lower(value, other);
  return value;
}

template <int BLOCK>
SHARED void weigh_batch(const Store &store, const SampleCall &call) {
  constexpr int ROUND = BLOCK * POSTS_PER_THREAD;
  Tables *tables = store.tables;
  State state = tables->state;
  double beta = call.uniform ? 0 : beta_for(&state, &call);
  int total = call.count * call.parts;
  uint64_t lowest = tables->inverted_lowest ? post_of(~tables->inverted_lowest) : NO_PRIORITY;
  uint64_t posts[POSTS_PER_THREAD];
  // Backwards, to end with the first round, usually the only one, in hand.
  for (int start = (total - 1) / ROUND * ROUND; start >= 0; start -= ROUND) {
    await_posts<BLOCK>(store, start, total, posts);
    for (uint64_t post : posts) lowest = lower(lowest, post);
  }
  lowest = block_lowest<BLOCK>(lowest);
  bool empty = lowest == NO_PRIORITY;
  for (int start = 0; start < total; start += ROUND) {
    if (start > 0) await_posts<BLOCK>(store, start, total, posts);
    float weights[POSTS_PER_THREAD];  // all at once, as each is one long chain of arithmetic
#pragma unroll
    for (int i = 0; i < POSTS_PER_THREAD; i++) weights[i] = weight_of(posts[i], lowest, beta);
#pragma unroll
    for (int i = 0; i < POSTS_PER_THREAD; i++) {
      int at = start + i * BLOCK + threadIdx.x;
      if (at < call.count) store.weights[at] = empty ? 0 : weights[i];
      if (at < total) store.posts[at] = 0;
    }
  }
  if (threadIdx.x > 0) return;
  finish_sample(&state, &call, empty);
  tables->state = state;
  tables->inverted_lowest = 0;
}

SHARED void sample_by_warp(const Store &store, const SampleCall &call) {
  Pieces pieces = read_pieces(store);
  follow_earlier_kernel(store);
  if (blockIdx.x == gridDim.x - 1) return weigh_batch<THREADS>(store, call);
  int index = (blockIdx.x * THREADS + threadIdx.x) / LANES;
  if (index >= call.count) return;
  Draw drawn = draw(store, call, index, 0);
  copy_pieces(store, pieces, drawn.sources, index, [&] { post(store, index, drawn.priority); });
}

SHARED void sample_by_block(const Store &store, const SampleCall &call) {
  follow_earlier_kernel(store);
  if (blockIdx.x == gridDim.x - 1) return weigh_batch<WIDE_THREADS>(store, call);
  __shared__ Sources sources;
  int index = blockIdx.x % call.count, part = blockIdx.x / call.count;
  Draw drawn = {};
  if (threadIdx.x < LANES) drawn = draw(store, call, index, part);
  if (threadIdx.x == 0) sources = drawn.sources;
  __syncthreads();
  if (threadIdx.x < LANES) post(store, blockIdx.x, drawn.priority);
  if (part == 0 && threadIdx.x >= WIDE_THREADS - LANES) {
    copy_pieces(store, read_pieces(store), sources, index, [] {});
  }
  for (int i = 0; i < store.wide_count; i++) {
    Column column = store.tables->wide[i];
    const char *row = sources.drawn < 0 ? nullptr : source_row(&store.episodes, &column, sources);
    copy_wide_row(column, row, index, part, call.parts);
  }
}
