// Which code runs on every step, and why.
#pragma once

#include "check/project/project.h"

typedef enum {
  HEAT_COLD,    // everything that leads here is set-up, or rare
  HEAT_ONCE,    // a script runs it once, so a loop in it may be the main one
  HEAT_OPEN,    // nothing shows how it is used
  HEAT_LISTED,  // reached from a file that the user lists as hot
  HEAT_LOOP,    // in a loop over a collection, or called from one
  HEAT_LIKELY,  // it computes on the arrays that it is given, or such a function calls it
  HEAT_STEP,
} HeatLevel;

// How a place in the code stands.
typedef struct {
  HeatLevel level;
  int32_t source;  // the region that gives it this level: a loop, a mark, or its function's own
  bool is_rare;
  bool is_in_cold_function;
  bool is_excluded;  // a test, another back end, or `gpu-cold`
  bool in_loop;
} Site;

typedef struct {
  HeatLevel level;
  const Edge *cause;  // NULL if the level is the function's own
  bool has_callers;
  bool is_queued;
  // For the first method of a name, about the calls by that name alone.
  bool is_called_by_name;
  HeatLevel name_level;
} FunctionHeat;

typedef struct Heat {
  const Project *project;
  FunctionHeat *functions;
  bool *is_measured;      // by region: a profile saw it run on every step
  bool *runs_steps;       // by region: it calls a function that has a step loop
  bool *is_example;       // by unit
  uint32_t *first_edges;  // by caller, into `edges`
  const Edge **edges;
  GQueue queue;
} Heat;

Heat *heat_new(const Project *project);
void heat_free(Heat *heat);

Site heat_at(const Heat *heat, const Unit *unit, int32_t region);
Frequency site_frequency(Site site);
Certainty site_certainty(Site site);
const char *site_reason(Site site);
Certainty stall_verdict(const Project *project, const Unit *unit, const Stall *stall, Site site);
// Adds the chain of loops and calls that makes the site hot.
void heat_explain(const Heat *heat, const Unit *unit, Site site, Finding *finding);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Heat, heat_free)
