// What races.c and uses.c share: the rule's state, and the call in hand.
#pragma once

#include "run/rules/race/graph.h"
#include "run/rules/race/races.h"
#include "run/rules/race/setup.h"
#include "run/rules/race/staging.h"

struct Races {
  const Process *process;
  Kernels *kernels;
  Order *order;
  History *history;
  FlagWaits *flag_waits;
  Hazards *hazards;
  Staging *staging;
  Graphs *graphs;
  Footprints *footprints;
  Allocations *allocations;
  Setup *setup;
  GHashTable *proofs;     // for uses of freed memory
  GArray *heeds_signals;  // by site: 1, -1, or 0 if not yet asked; NULL until one matters
  uint64_t launches, unjudged, unknown_graphs;  // since the last report
  uint64_t index, restarted_at;                 // counts of calls
  bool is_skimming;
  // The call in hand.
  const Event *event;
  Position position;
  uint32_t touched_by;  // the module whose code made the host's access, or 0
  bool free_never_waits;
  bool is_gate;     // a kernel that does nothing but wait for a flag
  bool may_signal;  // it can tell the host how far its stream has come
};

// The CollisionFunc of races->history.
void uses_collide(void *races, const Access *earlier, const Access *later, bool certain);
// Checks and remembers what the call in hand does to memory. While skimming, it only keeps track of
// what is allocated.
void uses_add_call(Races *races, uint32_t stall);
// The host's own code has used a byte. Without a site, it may have read or written it.
void uses_add_host_access(Races *races, const LogHostAccess *logged, uint32_t module);
