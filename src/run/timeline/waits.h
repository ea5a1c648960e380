// Decides which calls stall and why. A copy and the wait that completes it are one stall, so each
// verdict can depend on the call after.
#pragma once

#include "run/timeline/steps.h"

typedef enum {
#define CAUSE(name, ...) CAUSE_##name,
#include "run/timeline/causes.def"
#undef CAUSE
  CAUSE_COUNT
} Cause;

typedef struct {
  Cause cause;
  uint32_t site;
  uint32_t event, wait_event;  // the same, unless a wait completes a copy
  uint32_t wait_site;          // 0 if they are the same
  uint64_t blocked_ns, bytes;
  uint64_t work_before;  // how many pieces of work the process had queued
  guint loop;
  uint32_t step;
  uint32_t regions[4];  // the names of the outermost open regions; 0 after the last
} Occurrence;

typedef void OccurrenceSink(void *data, const Occurrence *occurrence);

// Whether the site of an OP_WAKE shows Python asleep until that host function has run.
bool site_awaits_array(const Process *process, uint32_t site);
// Calls `sink` for each stall in the process's steady state, nearly in order.
void waits_find(const Process *process, OccurrenceSink *sink, void *data);
