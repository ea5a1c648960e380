// Cuts a process's loops into timelines of a bounded size, one after another.
#pragma once

#include "run/timeline/durations.h"
#include "run/timeline/samples.h"
#include "run/timeline/steps.h"
#include "run/timeline/timeline.h"

enum { SEGMENT_CALLS = 60000 };

typedef struct {
  const Process *process;
  Durations *durations;
  uint32_t *waste_at_site;  // see waste_report()
  Samples *samples;
  bool *gathered;  // by stall: its fix is one upload in place of many
} Measurements;

typedef struct Cutter Cutter;

Cutter *cutter_new(const Measurements *measured);
void cutter_free(Cutter *cutter);
// Loops are taken in their order.
void cutter_start(Cutter *cutter, const Loop *loop);
// Before that: gives streams the lanes that they had in the stretch before.
void cutter_inherit_lanes(Cutter *cutter, const GArray *lanes);
// The next whole steps, of about SEGMENT_CALLS calls, anchored; NULL after the last. Warm-up shares
// no segment with the rest, and a very long step is split. `backlog` is what the one before left.
Timeline *cutter_next(Cutter *cutter, const Backlog *backlog);
