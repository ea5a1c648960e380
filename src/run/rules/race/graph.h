// What a graph touches when it is launched, and the races among its own nodes.
#pragma once

#include "run/rules/race/hazards.h"

typedef struct Graphs Graphs;

Graphs *graphs_new(const Process *process, Kernels *kernels, Footprints *footprints,
                   Hazards *hazards);
void graphs_free(Graphs *graphs);
// Takes any record.
void graphs_add_record(Graphs *graphs, const LogHead *record);
// A captured call gives its line to the node that it becomes, and a collective its ranges.
void graphs_note_captured(Graphs *graphs, const Event *event);
// The call that edited a node. If no record has said how, the graph is unknown from here on.
void graphs_note_edit(Graphs *graphs, uint64_t exec);
void graphs_forget_all(Graphs *graphs);

// NULL if they are unknown. The graph keeps its reference until it changes.
GraphContents *graphs_launch(Graphs *graphs, uint64_t exec);
