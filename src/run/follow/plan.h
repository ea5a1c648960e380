// Decides where the next stretch ends, and finds its steps. A stretch either follows a loop that
// is known from earlier ones, or is searched for loops as a whole run would be. It ends at the
// start of a step wherever it can, so no step is split.
#pragma once

#include "log/reader.h"
#include "run/profile/result.h"

typedef struct Planner Planner;

// `earlier` is the sum of the stretches so far, and is kept up by the caller.
Planner *planner_new(LogReader *reader, const Result *earlier, const StepLine *wanted);
void planner_free(Planner *planner);

typedef struct {
  uint32_t events;  // how many of the calls that the reader holds may be taken
  bool ends;        // nothing follows them that belongs with them
  bool is_last;     // nor anything at all
  bool with_asides;
  bool follows_on;  // no calls went unseen before them
} Offer;

// Cuts the reader, and sets the process's loops. Returns whether it took all that was offered.
bool planner_cut(Planner *planner, Offer offer);
// Sets the loops of all that the reader holds.
void planner_preview(Planner *planner);
// The key of the loop whose step the next stretch starts with, or 0.
uint64_t planner_open_loop(const Planner *planner);
void planner_set_open_loop(Planner *planner, uint64_t key);
