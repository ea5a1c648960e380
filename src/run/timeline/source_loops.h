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
// The header of the innermost loop around the frame that holds the other line too, or 0.
int source_loop_holding(Frame frame, int other_line);
// The header of the next loop around the one that starts at the frame's line, or 0.
int source_loop_outside(const Frame *header);
// Whether the loop that starts at the frame's line does nothing but start or join threads.
bool source_loop_only_joins(const Frame *header);
// Whether the line calls a function such as `map`, which calls another for each item.
bool source_maps(const Frame *frame);
// The last line of the loop whose header is at `line`; 0 if no loop starts there.
int source_loop_end(const Frame *file, int line);
// The nearest line above that is indented less, or 0.
int source_line_around(const Frame *file, int line);
// Whether the lines, of which `first` is above, are in different branches of one `if` or `switch`,
// or a `continue` parts them.
bool source_lines_exclude(const Frame *file, int first, int second);
// Whether only a loop or a new call leads from the one frame of a function to the other.
bool source_goes_back(const Frame *from, const Frame *to);
// Whether the frame's function or line is named after evaluating a model.
bool source_names_evaluation(const Frame *frame);
// The same, or the header of the loop around it is.
bool source_is_in_evaluation(const Frame *frame);
// Whether the line could take a lock or another thread's result. A native call that sleeps on any
// other line is waiting for its own workers.
bool source_may_await(const Frame *frame);
// Whether the line calls a writer such as `pickle.dump`, which may have no Python frame of its own.
bool source_writes_data(const Frame *frame);
// Whether the text starts a piece of Python that holds other code, which may not be running.
bool source_starts_compound(const char *text);
