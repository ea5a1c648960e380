// A pass over a genome is made by a team, which takes TEAM nodes at a time: a warp on the GPU, and
// a team of one on the host, where all of this compiles away. Every member calls every function.
#pragma once

#include "chips/search/genome.h"

#ifdef __CUDACC__

enum { TEAM = 32 };

PORTABLE uint32_t team_member(void) {
  return threadIdx.x % TEAM;
}

PORTABLE void team_sync(void) {
  __syncwarp();
}

// A bit for each member that says yes.
PORTABLE uint32_t team_vote(bool yes) {
  return __ballot_sync(~0U, yes);
}

PORTABLE uint32_t team_count(uint32_t vote) {
  return __popc(vote);
}

PORTABLE uint32_t team_sum(uint32_t value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(~0U, value);
#else
  for (int step = TEAM / 2; step > 0; step /= 2) value += __shfl_xor_sync(~0U, value, step);
  return value;
#endif
}

PORTABLE uint32_t team_or(uint32_t value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_or_sync(~0U, value);
#else
  for (int step = TEAM / 2; step > 0; step /= 2) value |= __shfl_xor_sync(~0U, value, step);
  return value;
#endif
}

// Sets a bit, and returns whether it was clear. A member may call this alone.
PORTABLE bool claim_bit(uint32_t *words, uint32_t bit) {
  return !(atomicOr(&words[bit / 32], 1U << bit % 32) >> bit % 32 & 1);
}

#else

enum { TEAM = 1 };

PORTABLE uint32_t team_member(void) {
  return 0;
}

PORTABLE void team_sync(void) {}

PORTABLE uint32_t team_vote(bool yes) {
  return yes;
}

PORTABLE uint32_t team_count(uint32_t vote) {
  return vote;
}

PORTABLE uint32_t team_sum(uint32_t value) {
  return value;
}

PORTABLE uint32_t team_or(uint32_t value) {
  return value;
}

PORTABLE bool claim_bit(uint32_t *words, uint32_t bit) {
  bool clear = !(words[bit / 32] >> bit % 32 & 1);
  words[bit / 32] |= 1U << bit % 32;
  return clear;
}

#endif

// Numbers the members that say yes, going on from *total.
PORTABLE uint32_t team_number(bool yes, uint32_t *total) {
  uint32_t vote = team_vote(yes), mine = *total + team_count(vote & ((1U << team_member()) - 1));
  *total += team_count(vote);
  return mine;
}

// A bit for each node of the team's present group that `node` reads.
PORTABLE uint32_t reads_in_group(Node node, uint32_t first_signal) {
  uint32_t bits = 0;
  for (int pin = 0; TEAM > 1 && pin < 3; pin++) {
    if (node.in[pin] >= first_signal) bits |= 1U << (node.in[pin] - first_signal);
  }
  return bits;
}
