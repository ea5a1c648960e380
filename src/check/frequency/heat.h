// How often each region runs, how surely, and why.
#pragma once

#include "check/lists.h"
#include "check/project/project.h"

// The kinds of path that can lead to a place, the weightiest first.
typedef enum {
  REACH_PROVED,     // from a step, with no name believed on the way
  REACH_STEP,       // from a step
  REACH_INTERFACE,  // from a public function that computes on the arrays it is given
  REACH_LISTED,     // from a file that the user lists as hot
  REACH_OPTION,     // as one of the above, but only with an option that nothing here sets
  REACH_LOOP,       // from a loop over a collection
  REACH_REQUEST,    // from a server's handler
  REACH_PERIODIC,   // from a step, through a branch that few steps take
  REACH_EPOCH,
  REACH_OPEN,    // from a function of which nothing shows how it is used
  REACH_SCRIPT,  // from a program's start, so a loop here may be its main one
  REACH_SETUP,
  REACH_INNER,  // from a loop inside a step
  REACH_USED,   // from wherever a program may start: how sure it is to run at all
  REACH_COUNT,
} Reach;

// A path starts with full strength, and loses one for each doubt on it: a branch that may not be
// taken, or a callee that is matched by its name alone.
enum { FULL_STRENGTH = 16 };

// By Reach: that of the best such path, or 0. Paths unite by taking the greater.
typedef struct {
  uint8_t of[REACH_COUNT];
} Strengths;

// How a place in the code stands.
typedef struct {
  Strengths strength;
  bool is_rare : 1;
  bool is_excluded : 1;  // a test, another back end, `gpu-cold`, or outside the entry's program
  bool is_unlikely : 1;  // its own function gets here only with an option, or by one of many ways
  bool is_alternative : 1;  // in a method or a hook that only some configurations have
  bool is_worked_out : 1;
  bool in_loop : 1;
  bool picks_items : 1;  // its innermost loop is over a collection, so some item takes a branch
  uint16_t starts;       // a bit for each Reach whose best path starts in this very region
} Site;

typedef struct {
  Strengths offered;             // by its callers, and by what it is
  uint32_t causes[REACH_COUNT];  // 1 + the edge that offered it; 0 for its own
  uint8_t made;  // the strength of the surest place that makes its object, or sets it as a hook
  bool has_callers : 1, has_makers : 1;
  bool is_made_elsewhere : 1;  // than in its own file
  bool awaits_step;            // it is a layer, and only its callers can prove it hot
  bool is_queued;
} FunctionHeat;

// What is known of a region before any path is followed.
typedef struct {
  bool is_measured : 1;  // a profile saw it run on every step
  bool runs_steps : 1;   // it calls a function that has a step loop
  bool takes_step : 1;   // it has no steps inside, and calls a function that is one
  bool is_taken : 1, is_skipped : 1, is_optional : 1, is_for_arrays : 1, computes : 1;  // as Shown
  bool inspects : 1, has_no_period : 1, is_on_menu : 1;
} RegionSigns;

typedef struct Heat {
  const Project *project;
  FunctionHeat *functions;
  Strengths *groups;  // what has been offered to each Group
  Site *sites;        // by region
  RegionSigns *signs;
  Lists edges;    // by caller
  Lists regions;  // by function: those around its calls
  Vector queue;   // of functions
} Heat;

// heat.c
Heat *heat_new(const Project *project);
void heat_free(Heat *heat);

// For a region with no call in it, which is worked out when it is first asked for.
void heat_work_out(const Heat *heat, const Unit *unit, int32_t region);

static inline Site heat_at(const Heat *heat, const Unit *unit, int32_t region) {
  const Site *site = &heat->sites[unit->first_region + region];
  if (!site->is_worked_out) heat_work_out(heat, unit, region);
  return *site;
}

static inline bool is_always_hot(const Project *project, uint32_t index) {
  FunctionRole role = project_function(project, index)->role;
  Root root = project->links[index].root;
  return role == FUNCTION_MARKED || root == ROOT_STEP ||
         (role == FUNCTION_ENTRY && root != ROOT_WORKER);
}

// It is hot because a step would call its object, not because a framework calls it by name.
static inline bool is_layer(const Project *project, uint32_t index) {
  if (project->links[index].root != ROOT_STEP || !project->request->infer) return false;
  const Function *function = project_function(project, index);
  for (const NameHash *name = implicit_methods(IMPLICIT_CALL); *name; name++) {
    if (*name == function->name) return function->role != FUNCTION_MARKED;
  }
  return false;
}

// sites.c
// These work a region's site out from the function's offers, or from its parent's site.
Site site_of_function(const Heat *heat, uint32_t function);
Site site_within(const Heat *heat, const Unit *unit, int32_t region);
// What is sure to stall is worth a warning with one more doubt on its path, and what is only
// assumed to be on the device with fewer.
Site site_of_stall(const Heat *heat, const Unit *unit, const Stall *stall);
// The weightiest, or REACH_COUNT.
Reach site_reach(Site site);
Frequency site_frequency(Site site);
// How sure it is that the site runs on every step.
Certainty site_heat(Site site);
Certainty site_certainty(Site site);
const char *site_reason(Site site);
const char *stall_reason(const Heat *heat, const Unit *unit, const Stall *stall);

// trace.c
// Adds the chain of loops and calls that leads to the region.
void heat_explain(const Heat *heat, const Unit *unit, int32_t region, Finding *finding);

// project/findings.c
// CERTAINTY_NONE if the stall is not to be reported.
Certainty stall_verdict(const Project *project, const Unit *unit, const Stall *stall);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Heat, heat_free)
