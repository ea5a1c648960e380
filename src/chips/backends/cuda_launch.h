// What the CUDA kernels and the code that launches them agree on. Addresses are the device's.
#pragma once

#include "chips/rules/rule.h"
#include "chips/score/op.h"
#include "chips/search/team.h"

enum { WARP = 32, TILE_BYTES = TILE_WORDS * 4, MAX_SCORE_WARPS = 32, HAND_OVER_WARPS = 8 };

typedef struct {
  const Op *ops;
  const uint32_t *starts;
  const uint32_t *bits;
  uint32_t *correct, *handed;
  uint32_t *slots;  // only for score_in_global: slot_count tiles for each warp
  uint32_t chips, features, slot_count, tiles;
} ScoreLaunch;

// A block of BREED_THREADS measures a move that many words at a time. It has a scratch row of that
// length for each node, in global memory, and STAKE_ROWS more in shared memory.
enum { BREED_THREADS = 512, STAKE_ROWS = 5, CROWN_THREADS = 256, JOURNAL_LENGTH = 64 };

// In pinned host memory, which the GPU writes and the host reads without asking the driver.
typedef struct {
  Score champions[JOURNAL_LENGTH];  // after generation g, at g % JOURNAL_LENGTH
  uint64_t generations;             // written last
} Journal;

typedef struct {
  Rules rules;
  Samples train, validate;
  const Genome *population;
  Genome *offspring;
  Genome *champion;
  uint32_t *scratch;
  Journal *journal;
  uint64_t generation;
} BreedLaunch;

enum { RULE_THREADS = 512, UPDATE_THREADS = 128, MAX_VOTERS = 256, RULE_JOURNAL_LENGTH = 8 };

typedef struct {
  RuleJob job;
  RoundCounts *counts;  // these two are one Round, which is zero when a generation starts
  Choices *rules;
  // Pinned: how many generations are done, and then that of g at g % RULE_JOURNAL_LENGTH.
  unsigned long long *journal;
  uint64_t generation;
  uint32_t test, round_words;
} RuleLaunch;
