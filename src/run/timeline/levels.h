// Which of a phase's nested loops is the step.
#pragma once

#include "run/timeline/call_tree.h"
#include "run/timeline/steps.h"

// The nodes that are entered about equally often, at even intervals.
typedef struct {
  uint32_t earliest, latest, top;  // nodes: by their first entry, and the one nearest the root
  uint32_t count, highest;         // that of most of its nodes, and the highest of any
  uint64_t support;                // how many nodes have that count
  double work;                     // how many different kernels it launches
} Level;

typedef struct {
  Level level;
  StepSource source;
  bool trains;
  uint32_t optimizer;  // the node whose steps were chosen, or 0
  uint32_t outer_count,
      busiest_count;  // of the level around it, or 0; and of the one with most work
} StepChoice;

// For the stretch that the tree has counted. With `wanted`, the level has no count unless the
// stretch repeats that line.
StepChoice levels_choose(const CallTree *tree, const StepLine *wanted, uint64_t phase_ns);
