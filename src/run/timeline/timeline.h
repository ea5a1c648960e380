// Some steps of a run as a list of tasks, which can be played again with fixes applied.
// Times are microseconds from the first step's start.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
  TASK_HOST,        // costs only the host's time
  TASK_WORK,        // queued on a lane
  TASK_BLOCKING,    // queued on a lane, and the host waits for it
  TASK_RECORD,      // marks a lane's end in a slot
  TASK_LANE_WAITS,  // a lane waits for a slot
  TASK_WAIT_LANE,   // the host waits: for a lane,
  TASK_WAIT_SLOT,   // for a slot,
  TASK_WAIT_ALL,    // or for everything
} TaskKind;

typedef enum { LANE_INDEPENDENT, LANE_BLOCKING, LANE_LEGACY } LaneKind;

typedef struct {
  uint8_t kind;     // TaskKind
  bool background;  // a helper thread's: it doesn't hold up the step
  bool downloads;
  uint8_t op;  // Op
  uint16_t lane;
  uint32_t slot;
  uint32_t stall;      // fixing this stall takes the host's wait away
  uint32_t waste;      // fixing this one takes the whole task away
  uint32_t serves;     // it prepares or finishes this stall's readback; the fix saves its host time
  float overhead;      // the probe's time before the call, which only anchoring counts
  float gap;           // the program's own time before the call
  float call;          // the call's time, apart from waiting
  float device;        // the work's time
  float device_fixed;  // the same once its stall is fixed
  float waited;        // the call's whole time, as recorded
  // For pictures.
  uint32_t site, kernel;
} Task;

typedef struct {
  GArray *tasks;    // of Task
  GArray *steps;    // of uint32_t: the task at which each step starts
  GArray *streams;  // of uint32_t: each lane's stream id
  GByteArray *lane_kinds;
  uint32_t slot_count;
  double tail;      // the program's own time after the last call
  double deadline;  // by when the work is done, if no task waits for it; else 0
} Timeline;

// When a task's call and its work start and end.
typedef struct {
  double call_start, call_end, start, end;
} Times;

Timeline *timeline_new(void);
void timeline_free(Timeline *timeline);

// Corrects the device times, so that each wait ends when it really did.
void timeline_anchor(Timeline *timeline);
// Returns when the host and the device are both done. `fixed` says, by stall id, which fixes to
// apply, or is NULL for none. `times`, unless NULL, gets an element for each task.
double timeline_play(const Timeline *timeline, const bool *fixed, Times *times);

static inline bool task_is_work(const Task *task) {
  return task->kind == TASK_WORK || task->kind == TASK_BLOCKING;
}

static inline bool task_waits(const Task *task) {
  return task->kind == TASK_BLOCKING || task->kind >= TASK_WAIT_LANE;
}

static inline const Task *timeline_task(const Timeline *timeline, size_t index) {
  return &g_array_index(timeline->tasks, Task, index);
}

// A stretch in which no lane has work. It ends when `next` starts.
typedef struct {
  double start, end;
  uint32_t next;
} Idle;

// Of Idle, in order. `next` is the number of tasks for a stretch that lasts to `end`.
GArray *timeline_idle(const Timeline *timeline, const Times *times, double end);
