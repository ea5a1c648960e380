// All the files of a project, while it is checked.
#pragma once

#include "check/check.h"
#include "check/outline/program.h"
#include "check/summary.h"

// A value crosses one call or attribute in each round of evaluation after the first.
enum { ROUNDS = 4 };

// What shows that a file on disk has not changed. All zero if only its content can.
typedef struct {
  uint64_t size, inode, modified_ns, changed_ns;
} Stamp;

// A file's summary, and what it was made from.
typedef struct {
  Stamp stamp;
  uint64_t content_hash;
  uint64_t is_cold;  // it was outlined as a test or the like
  Outline outline;
  Evaluation evaluations[ROUNDS];  // no two with the same key
  size_t evaluation_count;
} Summary;

typedef struct {
  const CheckFile *file;
  char *full_path;
  NameClasses path_classes;
  size_t size;
  Summary summary;
  bool is_cached;  // its outline is, and is not ours to free
  bool needs_saving;
  bool is_removed;           // a Rust module that its parent leaves out of GPU builds
  const Summary *cached;     // the evaluations of an earlier run, or NULL
  unsigned own_evaluations;  // a bit for each that is ours to free
  const Evaluation *latest;
  GBytes *text;
  Program *program;  // NULL until it is needed
  GError *error;
  // Where its own numbering starts in the project's.
  uint32_t first_function, first_region, first_class, first_input, first_output;
} Unit;

typedef enum {
  EDGE_SURE,
  EDGE_POSSIBLE,  // to one of a few methods of that name
  EDGE_PASSED,    // to a callback, which may also be called from anywhere else
  EDGE_OVERRIDE,  // not a call: from a method to one that overrides it
  EDGE_BY_NAME,   // to a name that many methods have; `callee` is then the first of them
} EdgeKind;

typedef struct {
  uint32_t caller, callee;
  int32_t region, line;  // in the caller's file
  EdgeKind kind;
} Edge;

typedef struct {
  uint32_t output, input;
} Flow;

typedef struct Cache Cache;

typedef struct Project {
  const CheckRequest *request;
  Api *api;
  Cache *cache;
  Unit *units;
  size_t unit_count;
  uint32_t function_count, region_count, class_count, input_count, output_count;
  Unit **unit_of_function;
  int32_t *next_of_name;  // by function: the next method of the same name, or NONE
  GArray *edges;
  Flow *flows;
  size_t flow_count;
  Value *inputs;          // of the current round
  GArray *constructions;  // of uint32_t: the inputs that are the result of calling a class
  int changed_meanwhile;  // a file is no longer what its summary was made from
  struct Heat *heat;
  GHashTable *finding_facts;  // from a Finding to its FindingFacts
} Project;

static inline const Function *project_function(const Project *project, uint32_t index) {
  const Unit *unit = project->unit_of_function[index];
  return &unit->summary.outline.functions.at[index - unit->first_function];
}

static inline const char *project_title(const Project *project, uint32_t index) {
  return project->unit_of_function[index]->summary.outline.strings.at +
         project_function(project, index)->title;
}

// NULL if the project has no such file.
const Unit *project_find_unit(const Project *project, const char *path);

// workers.c
// Calls `work` for each unit, on the request's number of threads.
void for_each_unit(Project *project, Unit **units, size_t count, void (*work)(Project *, Unit *),
                   bool shows_progress);

// unit.c
// Takes the summary from the cache if the file's stamp is unchanged.
bool unit_reuse(Project *project, Unit *unit);
void unit_read(Project *project, Unit *unit);
// Parses a file whose summary came from the cache. False if it has changed since.
bool unit_parse_again(Project *project, Unit *unit);
void unit_clear(Unit *unit);

// modules.c
void project_find_removed_modules(Project *project);

// link.c
// Fills in the edges and the flows.
void project_link(Project *project);

// flow.c
void project_evaluate(Project *project);
// Adds an Observation for each expression of a parsed file.
void project_observe(const Project *project, const Unit *unit, GArray *observed);

// findings.c
void project_report(const Project *project, Report *report);
