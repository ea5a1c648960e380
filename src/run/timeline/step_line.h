// Which nodes of a call tree the line of --step stands for.
#pragma once

#include "run/timeline/call_tree.h"
#include "run/timeline/steps.h"

// Whether the frame is at that very line.
bool step_line_is(const StepLine *wanted, const Frame *frame);
// Whether the node is at the line, or in the loop that starts there.
bool step_line_holds(const CallTree *tree, uint32_t id, const StepLine *wanted);
// A line that makes no driver call stands for the loop around it.
StepLine step_line_with_calls(const CallTree *tree, StepLine wanted);
// Whether one inner loop has all these nodes, so that no call shows the turns of that at `header`.
bool step_line_is_hidden(const CallTree *tree, const GArray *tops, int header);
