// The CPU back end's inner loops. cpu_loops.c is compiled once for each instruction set.
#pragma once

#include "replay/arithmetic.h"

enum { CPU_FANOUT_BITS = 3, CPU_FANOUT = 1 << CPU_FANOUT_BITS };  // a node is one cache line

typedef struct {
  void (*randoms)(const State *state, int64_t first, int64_t count, Random *randoms);
  // Finds the leaf that holds each target, which must be below the total. Uses up the targets.
  void (*descend)(const Tree *tree, int64_t count, uint64_t *targets, int64_t *slots);
  void (*priorities)(Scale scale, const float *errors, int64_t count, uint64_t *priorities);
  void (*posts)(uint64_t *priorities, int64_t count);  // in place
  void (*weights)(const uint64_t *posts, int64_t count, uint64_t lowest, double beta,
                  float *weights);
  // The lowest value that isn't 0, or NO_PRIORITY.
  uint64_t (*lowest)(const uint64_t *priorities, int64_t count);
} CpuLoops;

extern const CpuLoops portable_loops, avx2_loops;
