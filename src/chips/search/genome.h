// What the search works on. The headers beside it, but for search.h and recipes.h, are compiled
// both as C and as CUDA, and use only arithmetic that is exact on both: that is why every back end
// finds the same chip.
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define PORTABLE static __device__ inline
#else
#define PORTABLE static inline
#endif

enum {
  MAX_NODES = 1024,
  MAX_TALLIES = 64,
  MAX_SIGNALS = 2 + 16384 + MAX_TALLIES + MAX_NODES,
  MAX_CANDIDATES = 256,
  STEPS_PER_GENERATION = 8,
};

// Signals are numbered: the two constants, the features, the tallies, the nodes. A tally is a
// THRESH gate over all the features.
enum { SIGNAL_FALSE, SIGNAL_TRUE, FIRST_FEATURE };

// Any function of up to three earlier signals. Bit (in[0] + 2 in[1] + 4 in[2]) of the table is its
// value. Its inputs differ and all matter; the unused ones come last and are SIGNAL_FALSE.
typedef struct __attribute__((aligned(8))) {
  uint16_t in[3];
  uint16_t table;
} Node;

enum { TABLE_COPY = 0xaa, TABLE_INVERT = 0x55 };

typedef struct {
  uint32_t count;  // of nodes
  uint32_t wires;  // node inputs, not counting each node's first: the size that is penalised
  uint32_t gates;  // in the chip that this becomes
  uint32_t errors, validate_errors;
  uint32_t padding;
} Score;

// The last node is the output: it copies or inverts one signal. Every other node feeds it.
typedef struct {
  Score score;
  Node nodes[MAX_NODES];
} Genome;

// How a table is built from gates.
typedef struct {
  uint8_t gates;    // not counting a NOT on an input, which nodes can share
  uint8_t negated;  // bit i: input i is needed through a NOT
} TableCost;

typedef struct {
  uint64_t seed;
  uint32_t population, max_gates;
  uint32_t first_tally, first_node;
  TableCost costs[256];
} Rules;

// Bit-sliced samples: a row for each signal before the nodes, then the positive samples and the
// negative ones. Rows are whole multiples of 16 words.
typedef struct {
  const uint32_t *bits;
  uint32_t words;
} Samples;

PORTABLE uint64_t random_next(uint64_t *state) {  // SplitMix64
  uint64_t z = *state += 0x9e3779b97f4a7c15U;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
  z = (z ^ z >> 27) * 0x94d049bb133111ebU;
  return z ^ z >> 31;
}

PORTABLE uint32_t random_below(uint64_t *state, uint32_t bound) {
  return (uint32_t)((random_next(state) >> 32) * bound >> 32);
}

// Each node but the output takes at least one gate.
PORTABLE uint32_t most_nodes(const Rules *rules) {
  return rules->max_gates < MAX_NODES ? rules->max_gates + 1 : (uint32_t)MAX_NODES;
}

PORTABLE uint32_t node_inputs(Node node) {
  return 1 + (node.in[1] != SIGNAL_FALSE) + (node.in[2] != SIGNAL_FALSE);
}

// The bits of `yes` where `which` is set, and of `no` elsewhere.
#define SELECT(which, yes, no) ((no) ^ ((which) & ((yes) ^ (no))))

#define TABLE_BIT(table, index) (0U - ((uint32_t)(table) >> (index)&1))
#define TABLE_PAIR(table, index, a) \
  SELECT(a, TABLE_BIT(table, (index) + 1), TABLE_BIT(table, index))
// A table applied to words, or to vectors of them.
#define TABLE_APPLY(table, a, b, c)                                      \
  SELECT(c, SELECT(b, TABLE_PAIR(table, 6, a), TABLE_PAIR(table, 4, a)), \
         SELECT(b, TABLE_PAIR(table, 2, a), TABLE_PAIR(table, 0, a)))

// The table that reads inverted each input that has a bit in `flips`.
PORTABLE uint32_t flip_inputs(uint32_t table, uint32_t flips) {
  return TABLE_APPLY(table, 0xaa ^ TABLE_BIT(flips, 0), 0xcc ^ TABLE_BIT(flips, 1),
                     0xf0 ^ TABLE_BIT(flips, 2));
}
