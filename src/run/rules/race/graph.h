// What a graph touches when it is launched, and the races among its own nodes.
#pragma once

#include "run/rules/race/hazards.h"

typedef struct Graphs Graphs;

Graphs *graphs_new(const Process *process, Footprints *footprints, Hazards *hazards);
void graphs_free(Graphs *graphs);
// Takes a LOG_GRAPH, LOG_GRAPH_NODE, LOG_GRAPH_EDGE or LOG_GRAPH_ORDER record.
void graphs_add_record(Graphs *graphs, const LogHead *record);
// A captured call gives its line to the node that it becomes.
void graphs_note_captured(Graphs *graphs, const Event *event);
// A node has changed, and we don't know how.
void graphs_forget(Graphs *graphs, uint64_t exec);

typedef struct {
  GArray *ranges;      // of Access, without epoch
  GPtrArray *kernels;  // of Footprint
} GraphContents;

// NULL if they are unknown. `due` is false if the graph has run so often that this launch is
// skipped.
const GraphContents *graphs_launch(Graphs *graphs, uint64_t exec, bool *due);
