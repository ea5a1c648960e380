// How far a launch reaches through each pointer, and whether it touches a given byte. Both are
// found by emulating a few of its threads, so every answer is an address that some thread really
// uses.
#pragma once

#include "run/symbols/kernel/emulate/emulate.h"

// The accesses of one kind through one pointer.
typedef struct {
  uint16_t pointer;
  uint8_t kind;        // UseKind
  bool partly_known;   // some addresses depend on what is in memory
  int64_t first, end;  // around the others, from the pointer; equal if there are none
  ThreadIndex lowest;  // the thread that touches `first`
} Reach;

typedef struct {
  EmulatedLaunch launch;
  const uint64_t *addresses;  // of each pointer
  uint32_t pointer_count;
  int64_t steps_left;
} Search;

// An array of Reach. `complete` says that the threads looked at make no other accesses.
GArray *reach_survey(Search *search, bool *complete);

typedef struct {
  uint64_t start, end;  // both 0 if nothing was found
  bool certain;
} Found;

// The reach's highest access that starts at or below `address`. The search takes addresses to rise
// or fall with each index; where they don't, it may find a lower one.
Found reach_floor(Search *search, const Reach *reach, uint64_t address);
