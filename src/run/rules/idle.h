// Divides a device's time into busy and idle stretches, and charges each idle one once.
#pragma once

#include "run/timeline/timeline.h"

typedef struct {
  double start, end;
  bool busy;
  uint8_t phase;  // PhaseKind
  uint32_t task;  // the work, or the call that the host was in or on its way to
  uint32_t fix;   // what the idle time is charged to; 0 if it is unexplained
} Stretch;

enum { MAX_LEADS = 16 };

// What one segment leaves to the next. Starts as zeros, apart from the first two.
typedef struct {
  int device;
  // The time in which only a collective runs is idle, and charged to this; with 0, it is busy. Its
  // part that moves data is known only once the ranks are compared.
  uint32_t in_collectives;
  double covered;
  // How far ahead the host would be without each recent stall, the latest last.
  struct {
    uint32_t stall, step;
    double us;
  } leads[MAX_LEADS];
  unsigned lead_count;
} IdleState;

typedef void StretchSink(void *data, const Stretch *stretch);

// Calls `sink` in order of time, up to the end of the host's last call or of the last work.
void idle_charge(IdleState *state, const Timeline *timeline, const Times *times, StretchSink *sink,
                 void *data);
