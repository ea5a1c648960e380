// What the source around a frame says about the loop that it is in.
#pragma once

#include "run/symbols/stacks.h"

typedef struct {
  int header;        // the line of the innermost loop around the frame in its function, or 0
  bool conditional;  // a branch lies between that loop and the frame
  bool periodic;     // a branch such as `if step % 50 == 0` lies anywhere around the frame
  bool over_epochs;  // the loop's header says so
} SourceLoop;

SourceLoop source_loop_around(const Frame *frame);
// The last line of the loop whose header is at `line`; 0 if no loop starts there.
int source_loop_end(const char *path, int line);
// Whether the frame's function or line is named after evaluating a model.
bool source_names_evaluation(const Frame *frame);
