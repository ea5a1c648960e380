// A graph's nodes, as graph.c keeps them, and the walk that finds the races among them.
#pragma once

#include "run/rules/race/hazards.h"

typedef struct Graph Graph;

typedef struct {
  uint64_t handle;
  Origin origin;
  // What it does. All are NULL for a node that touches no memory, and for an unknown one.
  Footprint *footprint;
  GArray *ranges;  // of Access, without epoch or origin
  Graph *child;
  bool is_unknown;
  GSList *successors;  // their indexes
  uint32_t predecessors;
} Node;

struct Graph {
  uint32_t site;
  GArray *nodes;   // of Node
  unsigned depth;  // of the graphs within it
};

// `disabled` holds the handles of nodes that do nothing. Without `hazards`, the nodes are only
// gathered. NULL if a disabled node is not among them.
GraphContents *graph_walk(const Graph *graph, GHashTable *disabled, Kernels *kernels,
                          Hazards *hazards);
