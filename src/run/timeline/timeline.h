// Some steps of a run as a list of tasks, which can be played again with fixes applied.
// Times are microseconds from its start. A fix is named by the id of its Stall; 0 is none.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "run/timeline/hosts.h"

typedef enum {
  TASK_HOST,         // costs only the host's time
  TASK_WORK,         // queued on a lane
  TASK_BLOCKING,     // queued on a lane, and the host waits for it
  TASK_RECORD,       // marks a lane's end in a slot
  TASK_LANE_WAITS,   // a lane waits for a slot
  TASK_WAIT_LANE,    // the host waits: for a lane,
  TASK_WAIT_SLOT,    // for a slot,
  TASK_WAIT_DEVICE,  // for its lane's device,
  TASK_WAIT_ALL,     // or for everything
} TaskKind;

typedef enum { LANE_INDEPENDENT, LANE_BLOCKING, LANE_LEGACY } LaneKind;

enum { MAX_LANES = 256, MAX_SLOTS = 1024 };

// Part of a gap between two calls, in which the host did one thing.
typedef struct {
  double length;
  uint32_t fix;
  uint8_t phase;  // PhaseKind
  bool hideable;  // the device would not notice it, if the host had a lead
  bool external;  // it ends when another thread or process is ready, however early it starts
} Piece;

typedef struct {
  uint8_t kind;  // TaskKind
  uint8_t op;    // Op
  uint8_t phase, host;
  bool background : 1;  // a helper thread's: it doesn't hold up the step
  bool downloads : 1;
  bool compiling : 1;   // a library compiles, tunes or loads kernels in it
  bool queued : 1;      // it was seen to wait for earlier work
  bool trails : 1;      // a wait that went on for `call` after its work had ended
  bool unanchored : 1;  // a wait whose end says little about the device's
  uint16_t lane;
  uint16_t thread;  // the one that feeds the device, in the gap
  uint32_t slot, step;
  uint32_t stall;   // this fix takes the host's wait away
  uint32_t waste;   // this one takes the whole task away
  uint32_t serves;  // it prepares or finishes this stall's copy; the fix saves its host time
  uint32_t cause;   // this one saves the call's time, and the gap's after its pieces
  uint32_t first_piece, piece_count;
  uint32_t gathered_bytes;  // its stall's fix makes them part of one larger upload; else 0
  double gap;               // the host's time before the call, which for a server may be hours
  float overhead;           // the probe's part of that
  float call;               // the call's time, apart from waiting
  float waited;             // the call's whole time, as recorded
  float device;             // the work's time
  float device_fixed;       // the same once its stall is fixed
  float sampled;            // the same before anchoring
  float finish;             // when the work was seen to end, from the call's start; or 0
  uint32_t site, kernel;
  uint32_t collective;  // its collective_key(), or 0
} Task;

typedef struct {
  uint32_t stream;
  int device;
  LaneKind kind;
} Lane;

// When the work of the steps before is done.
typedef struct {
  double lanes[MAX_LANES], slots[MAX_SLOTS + 1];
} Backlog;

typedef struct {
  GArray *tasks;      // of Task
  GArray *pieces;     // of Piece
  GArray *steps;      // of uint32_t: the task at which each step starts
  GArray *lanes;      // of Lane
  double step_share;  // how many steps it is, with a part of one counted by its calls
  uint32_t slot_count;
  uint64_t origin_ns;
  HostList hosts;
  double host_starts[MAX_HOSTS];  // when each one's last call before returned; the earliest is 0
  Backlog backlog;
  double deadline;  // by when the work is done, if nothing else shows it; else 0
} Timeline;

// When a task's call and its work start and end.
typedef struct {
  double call_start, call_end, start, end;
} Times;

Timeline *timeline_new(void);
void timeline_free(Timeline *timeline);

// Corrects the device times, so that waits and timed work end when they really did.
void timeline_anchor(Timeline *timeline);
// Gives each task its times as recorded. `left`, unless NULL, gets what the next steps inherit.
void timeline_recall(const Timeline *timeline, Times *times, Backlog *left);

// When the host's last call before that task returned.
double timeline_host_end(const Timeline *timeline, const Times *times, uint8_t host, guint before);
// Where the next timeline starts.
double timeline_length(const Timeline *timeline, const Times *times);

typedef struct {
  const bool *fixed;  // by id; NULL for none
  bool steps_only;    // leaves evaluation and saving as they are
} Fixes;

// Returns when the host and the device are both done; of several hosts, the mean. `times`, unless
// NULL, gets an element for each task.
double timeline_play(const Timeline *timeline, Fixes fixes, Times *times);

static inline bool task_is_work(const Task *task) {
  return task->kind == TASK_WORK || task->kind == TASK_BLOCKING;
}

static inline bool task_waits(const Task *task) {
  return task->kind == TASK_BLOCKING || task->kind >= TASK_WAIT_LANE;
}

// The part of `us` in which the device is busy. A small blocking copy takes many times longer to
// get there and back than to cross the bus, which is all that its fixed form is given.
static inline float task_busy_us(const Task *task, float us) {
  static const float small_copy_us = 3;
  bool is_small_copy = task->kind == TASK_BLOCKING && task->device_fixed < small_copy_us;
  return is_small_copy ? MIN(us, task->device_fixed) : us;
}

static inline const Task *timeline_task(const Timeline *timeline, size_t index) {
  return &g_array_index(timeline->tasks, Task, index);
}

static inline const Piece *task_piece(const Timeline *timeline, const Task *task, uint32_t index) {
  return &g_array_index(timeline->pieces, Piece, task->first_piece + index);
}

static inline const Lane *timeline_lane(const Timeline *timeline, size_t index) {
  return &g_array_index(timeline->lanes, Lane, index);
}
