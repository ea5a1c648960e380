// The steady state of a process: its loops and their steps.
#pragma once

#include "run/symbols/stacks.h"

typedef enum {
  PHASE_STEPS,
  PHASE_START_UP,
  PHASE_WARM_UP,
  PHASE_EVALUATION,
  PHASE_SAVING,
  PHASE_OTHER_LOOPS,
  PHASE_AFTERWARDS,
  PHASE_BETWEEN_REQUESTS,
  PHASE_COUNT,
} PhaseKind;

// Calls within a loop that are no part of its steps.
typedef struct {
  uint32_t first_event, end_event;
  PhaseKind kind;
} Aside;

// Which loop of the source the step is. A frame without a path is not known.
typedef struct {
  Frame loop, inner_loop;
  double inner_turns;  // in a step
  bool by_optimizer;
} StepSource;

// A stretch of the steady state: events first_event <= index < end_event.
typedef struct {
  uint32_t first_event, end_event;
  GArray *steps;       // of uint32_t: the event at which each step starts; the first is first_event
  const char *region;  // the name of the marked region, or NULL if found by repetition
  uint64_t start_ns, end_ns;
  guint warm_steps;  // how many of the first steps are warm-up
  GArray *asides;    // of Aside, in order; may be NULL
  StepSource source;
  bool trains, runs_model;
  bool last_resort;  // it only downloads, and counts because nothing else repeats
  bool fills;        // it allocates or uploads to new memory each time, and does little else
  // Of the main loop: the longest other repetition, if that took longer.
  Frame rival;
  uint64_t rival_ns;
  // Of the main loop, if it is run from several places: the event at which the first run ends.
  uint32_t first_run_end;
  bool wanted;  // it is the one that the user named
  // Across stretches.
  uint64_t key;           // the same for the same loop of the process
  uint64_t anchor;        // see anchor.h; 0 if a region marks the steps
  bool followed;          // it was known, so its `warm_steps` only lead in
  bool continues;         // the stretch before ended where its first step starts
  bool resumes;           // that step has what came between, such as the pause after an evaluation
  uint64_t steps_before;  // in earlier stretches
} Loop;

// What --step names: the end of a path, and a line in the loop or at its head.
typedef struct {
  const char *path;
  int line;
} StepLine;

// Sets `loops` and `main_loop`: from marked regions if the process has any, else from repetition.
// With `wanted`, the main loop is the one at that line, and the result says whether there is one.
bool steps_find(Process *process, const StepLine *wanted);

// In place of that: the one loop is given, with its steps, and is taken over.
void steps_adopt(Process *process, Loop loop);
// Shortens the main loop, to no less than its first step.
void steps_end_at(Process *process, uint32_t end_event);
// The stretch follows one that ended then.
void steps_start_from(Process *process, uint64_t time_ns);

// Which of two loops is likelier to be the main one.
double loop_weight(uint64_t ns, uint64_t steps);

// Whether the one loop's header or function is named after evaluation, and the main loop's is not.
// Either may be NULL.
bool loop_is_named_evaluation(const Frame *loop, const Frame *main);

static inline const Loop *process_loop(const Process *process, guint index) {
  return &g_array_index(process->loops, Loop, index);
}

// The aside that holds the event, or NULL. Events are asked for in order; `next` starts as 0.
const Aside *loop_aside_at(const Loop *loop, uint32_t event, guint *next);

// Keeps up the list of open regions' names.
void regions_follow(GArray *open, const Event *event);
// Sets `open_regions` for the next stretch.
void regions_pass(Process *process);

// Follows a walk through the events.
typedef struct {
  const Process *process;
  guint loop_index;
  const Loop *loop;  // NULL outside the steady state
  uint32_t step;
  uint32_t same_until;  // up to this event, each is in the present step
  GArray *open;         // of uint32_t: the string ids of the open regions' names
} StepTracker;

StepTracker step_tracker(const Process *process);
bool step_tracker_move(StepTracker *tracker, const Event *event);

// Takes each event in turn, and returns whether it is in the steady state.
static inline bool step_tracker_next(StepTracker *tracker, const Event *event) {
  return (event->index < tracker->same_until && op_is_driver_call(event->op)) ||
         step_tracker_move(tracker, event);
}

void step_tracker_clear(StepTracker *tracker);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StepTracker, step_tracker_clear)

// A region that is entered fewer times than this holds a loop, rather than being one step of it.
enum { MIN_STEPS = 3 };
