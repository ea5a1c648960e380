// The records that say what the host did between driver calls, and when the device got to its work.
#pragma once

#include "log/format.h"

typedef enum {
  LOG_SAMPLE = 42,  // LogSample
  LOG_SAMPLE_NODE,  // LogSampleNode; ids count from 1
  LOG_FINISH,       // LogFinish
  LOG_LIMITATION,   // a sentence on what the probe could not see, ending in a NUL
} SampleLogType;

enum { SAMPLE_PERIOD_NS = 1000 * 1000 };

typedef enum {
  THREAD_UNKNOWN,  // the kernel would not say
  THREAD_RUNS,     // or waits for a core
  THREAD_BLOCKED,  // on a file, a socket, a pipe or the clock
  THREAD_LOCKED,   // on another thread
  THREAD_WANTS_GIL,
  THREAD_STATE_COUNT,
} ThreadState;

// One look at a thread that was outside the driver.
typedef struct {
  uint64_t time_ns;
  uint32_t node;           // its innermost frame, or 0 where the stack could not be read
  uint16_t thread;         // as in LogCall
  uint8_t state;           // ThreadState
  uint8_t collecting : 1;  // Python's collector was running
  uint8_t wants_core : 1;  // it was ready to run, and had mostly been kept from it
} LogSample;

// Sampled stacks seldom repeat whole, so they are kept as a tree of frames. Native ones under a
// Python frame are those in which it sleeps.
typedef struct {
  uint32_t caller;  // an earlier node, or 0
  uint32_t is_python;
  LogNativeFrame native;
  LogPythonFrame python;
} LogSampleNode;

// When the device reached the two events around one timed call.
typedef struct {
  uint64_t call_ns;    // the call's start_ns
  uint64_t marked_ns;  // just before the host queued the first event
  int64_t start_ns;    // by a clock of the device's own
  uint64_t length_ns;
  uint64_t clock;  // times compare only within one clock
} LogFinish;
