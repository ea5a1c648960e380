// What a graph touches when it is launched, and the races among its own nodes.
#pragma once

#include "run/rules/race/hazards.h"

typedef struct Graphs Graphs;

Graphs *graphs_new(const Process *process, Kernels *kernels, Hazards *hazards);
void graphs_free(Graphs *graphs);
// Takes a LOG_GRAPH, LOG_GRAPH_NODE or LOG_GRAPH_EDGE record.
void graphs_add_record(Graphs *graphs, const LogHead *record);
// A captured call gives its line to the node that it becomes.
void graphs_note_captured(Graphs *graphs, const Event *event);
// A node has changed, and we don't know how.
void graphs_forget(Graphs *graphs, uint64_t exec);
// The accesses (Access) of one launch, without epoch or origin. NULL if they are unknown, or if the
// graph has run so often that this launch is skipped.
const GArray *graphs_launch(Graphs *graphs, uint64_t exec);
