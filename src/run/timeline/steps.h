// The steady state of a process: its loops and their steps.
#pragma once

#include "log/recording.h"

// Sets `loops` and `main_loop`: from marked regions if the process has any, else from repetition.
void steps_find(Process *process);

// Follows a walk through the events.
typedef struct {
  const Process *process;
  guint loop_index;
  const Loop *loop;  // NULL outside the steady state
  uint32_t step;
  GArray *open;  // of uint32_t: the string ids of the open regions' names
} StepTracker;

StepTracker step_tracker(const Process *process);
// Takes each event in turn, and returns whether it is in the steady state.
bool step_tracker_next(StepTracker *tracker, const Event *event);
void step_tracker_clear(StepTracker *tracker);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StepTracker, step_tracker_clear)

// A region that is entered fewer times than this holds a loop, rather than being one step of it.
enum { MIN_STEPS = 3 };
