// What the probe's files on --hang share (see log/pulse.h):
//
//   pulse.c              notes each call's progress, and publishes it from a thread of its own
//   pulse_snapshot.c     the threads of a process that stands still
//   pulse_collectives.c  the last calls of each communicator
//   pulse_stacks.c       stacks with their own text
#pragma once

#include <sys/types.h>

#include "log/pulse.h"
#include "probe/probe.h"
#include "probe/python_memory.h"

enum { MAX_CALLERS = 128 };

// A thread that calls the driver. Only it writes here, and the rest read as they can.
typedef struct Caller {
  _Atomic pid_t tid;  // 0 in a free slot
  unsigned frame_count;
  _Atomic(const CallRow *) inside, polling;
  _Atomic uint64_t progress_ns, polled_ns;
  _Atomic uintptr_t base;            // as in LastCall
  _Atomic uint32_t site, work_site;  // of its last call, and of its last progress
  uint64_t last_download, walked_ns;
  PythonFrame frames[MAX_PYTHON_FRAMES];  // at `walked_ns`
} Caller;

// pulse.c. Starts the watch, if the run has --hang. Gives the mapped file, or NULL.
Pulse *pulse_start(void);
// Around each watched call, if the run has --hang.
void pulse_before(Thread *thread, const ProbeCall *call);
void pulse_after(Thread *thread, const ProbeCall *call);
void pulse_forget(Thread *thread);
void pulse_forked(void);

// timing.c. How many of the calls that are being timed the device has yet to finish.
unsigned timing_count_unfinished(void);

// pulse_snapshot.c. `callers` has MAX_CALLERS slots.
void pulse_snapshot(PulseSnapshot *snapshot, const Caller *callers, uint64_t period_ns);

// pulse_collectives.c. The thread is in the probe.
void pulse_note_collective(Thread *thread, const LogCollective *call);
// Around the call that makes a communicator.
void pulse_note_joining(uint64_t identity, int rank, int size, bool joining);
void pulse_collectives_forked(void);

// pulse_stacks.c. What doesn't fit is left out. Frames are given innermost first.
uint32_t pulse_string(PulseStacks *stacks, const char *text);
PulseStack pulse_python_stack(PulseStacks *stacks, const PythonFrame *frames, unsigned count);
PulseStack pulse_native_stack(PulseStacks *stacks, const uintptr_t *addresses, unsigned count,
                              bool may_close);
