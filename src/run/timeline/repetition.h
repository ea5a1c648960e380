// Finds loops in a process's calls, without knowing which of them matter.
#pragma once

#include "run/timeline/call_tree.h"
#include "run/timeline/levels.h"

typedef struct {
  uint32_t id, count;
  uint32_t first, last;  // events
  Effect effect;
  bool frees;
  uint64_t kernel;
  // How often it touched memory, a stream or an event that it had not touched just before.
  uint32_t fresh;
  uint64_t recent[16];
} SiteUse;

// A stretch of events in which repeated sites overlap.
typedef struct {
  uint32_t first_event, end_event;
  GPtrArray *uses;     // of SiteUse
  GArray *steps;       // of uint32_t, as in Loop
  uint64_t steady_ns;  // its time, with the first step counted like the others
  StepChoice choice;
  uint64_t anchor;  // if its steps are turns that no node marks; else 0
  bool sampled;     // only samples mark them, so each stretch is searched anew
  bool wanted;      // it repeats the line that the user named
} Phase;

typedef struct {
  SiteUse *uses;   // by site
  GArray *phases;  // of Phase, in order
  CallTree *tree;
} Repetition;

// Looks only at the events from `first_event` to before `end_event`. `wanted` may be NULL.
Repetition repetition_find(const Process *process, uint32_t first_event, uint32_t end_event,
                           const StepLine *wanted);
// Only the tree, of all the events.
CallTree *repetition_tree(const Process *process);
void repetition_clear(Repetition *repetition);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Repetition, repetition_clear)

// Whether the site is a compiler's or a loader's, or on a library's thread that works for nobody.
bool site_is_background(const Process *process, uint32_t site);
