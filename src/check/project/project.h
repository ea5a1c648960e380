// All the files of a project, while it is checked.
#pragma once

#include "check/check.h"
#include "check/lists.h"
#include "check/map.h"
#include "check/outline/program.h"
#include "check/project/lexicon.h"
#include "check/summary.h"
#include "check/vector.h"

// Finds an evaluation of an earlier run without reading those before it.
typedef struct {
  uint64_t key;
  uint32_t task, word;  // where it starts in `evaluations`
} Row;

// An evaluation that this run used.
typedef struct {
  uint64_t key;
  const Evaluation *evaluation;
} UsedRow;

// A file's summary, and what it was made from.
typedef struct {
  Stamp stamp;
  uint64_t content_hash;
  uint64_t is_cold;  // it was outlined as a test or the like
  Outline outline;
  SPAN(Row, rows)
  SPAN(uint64_t, evaluations)  // those of an earlier run, one after another
} Summary;

typedef struct {
  const CheckFile *file;
  char *full_path;
  NameClasses path_classes;
  size_t size;
  Summary summary;
  bool is_cached;  // its summary is, and is not ours to free
  bool needs_saving;
  bool is_removed;  // a Rust module that its parent leaves out of GPU builds
  Vector used;      // of UsedRow
  Vector due;       // of uint32_t: the tasks that this round has to evaluate
  GBytes *text;
  Program *program;  // NULL until it is needed
  GError *error;
  // Where its own numbering starts in the project's.
  uint32_t first_function, first_region, first_class, first_task, first_term, first_call;
  uint32_t first_input, first_output;
  uint32_t module;  // the linker's number, which depends on the paths alone
} Unit;

// Past this many, what a call may lead to has little in common, and each is an unlikely callee.
enum { MANY_CALLEES = 16 };

typedef enum {
  EDGE_SURE,
  EDGE_POSSIBLE,  // to one of several functions that the callee may be
  EDGE_NAMED,     // to the only method that has the name and takes the arguments
  EDGE_REMOTE,    // to one of very many
  EDGE_PASSED,    // to a callback, which may also be called from anywhere else
  EDGE_BY_NAME,   // to each of several such methods; `callee` is then their Group
  // These are no calls. They lead from where an object is made, or a hook is set, to what a
  // framework or a step will then run.
  EDGE_MAKES,
  EDGE_MAY_MAKE,  // the call may as well make something else
} EdgeKind;

typedef struct {
  uint32_t caller, callee;
  uint32_t site;         // as for outline_site(), in the caller's file
  int32_t region, line;  // of the site
  EdgeKind kind;
} Edge;

// A run of `group_members`, or of another list.
typedef struct {
  uint32_t first, count;
} Group;

// The first slots hold what the linker itself gives.
typedef enum {
  SLOT_OBJECT,
  SLOT_MODULE,
  SLOT_OMITTED,
  SLOT_VARIES,
  SLOT_OWN,
  SLOT_SPREAD,
  FIXED_SLOT_COUNT
} FixedSlot;

// What linking shows of a function.
typedef struct {
  uint8_t root;            // Root
  bool is_hook : 1;        // it may override a method of a library's class
  bool is_passed_on : 1;   // as a callback, or its class is handed to other code
  bool is_traced : 1;      // it is handed to a tracer, which runs it once
  bool is_out_of_use : 1;  // the program that the user asked about does not reach it
} FunctionLinks;

typedef struct Cache Cache;
typedef struct Reuse Reuse;

typedef struct Project {
  const CheckRequest *request;
  Api *api;
  Cache *cache;
  Reuse *reuse;  // NULL unless the links are those of an earlier run
  Unit *units;
  size_t unit_count;
  uint32_t function_count, region_count, class_count, task_count, term_count, call_count;
  // The slots are the fixed ones, the outputs, the inputs, a pool for each field, and one for each
  // option that is known by its name alone.
  uint32_t first_input, first_pool, first_option, slot_count;
  Unit **unit_of_function;
  FunctionLinks *links;  // by function
  GArray *edges;         // in the order of their callers, sites and callees
  GArray *groups, *group_members;
  Vector flows;
  int32_t entry;  // the function that the user asked about, or NONE
  Lexicon lexicon;
  Value *slots;               // while they are being solved for
  const Evaluation **latest;  // by task
  int changed_meanwhile;      // a file is no longer what its summary was made from
  int edited_count;           // of the files read so far that the cache has in an earlier state
  bool skips_checks;          // some file switches the checks of arguments off
  struct Heat *heat;
  GHashTable *finding_facts;  // from a Finding to its FindingFacts
} Project;

#define FOR_EACH_UNIT(unit, project)                                                        \
  for (Unit * (unit) = (project)->units; (unit) < (project)->units + (project)->unit_count; \
       (unit)++)
#define FOR_EACH_IN(type, item, span) \
  for (const type *(item) = (span).at; (span).count && (item) < (span).at + (span).count; (item)++)

static inline const Evaluation *row_evaluation(const Summary *summary, const Row *row) {
  return (const Evaluation *)(summary->evaluations.at + row->word);
}

static inline void unit_use(Unit *unit, uint64_t key, const Evaluation *evaluation) {
  VECTOR_ADD(&unit->used, ((UsedRow){key, evaluation}));
}

static inline const UsedRow *unit_used(const Unit *unit, uint32_t index) {
  return &g_array_index(&unit->used, UsedRow, index);
}

static inline const Function *project_function(const Project *project, uint32_t index) {
  const Unit *unit = project->unit_of_function[index];
  return &unit->summary.outline.functions.at[index - unit->first_function];
}

static inline const char *project_title(const Project *project, uint32_t index) {
  return project->unit_of_function[index]->summary.outline.strings.at +
         project_function(project, index)->title;
}

static inline bool edge_is_call(const Edge *edge) {
  return edge->kind < EDGE_MAKES;
}

// The functions that an edge leads to.
static inline const uint32_t *edge_callees(const Project *project, const Edge *edge,
                                           uint32_t *count) {
  *count = 1;
  if (edge->kind != EDGE_BY_NAME) return &edge->callee;
  Group group = g_array_index(project->groups, Group, edge->callee);
  *count = group.count;
  return &g_array_index(project->group_members, uint32_t, group.first);
}

static inline Language unit_language(const Unit *unit) {
  return unit->summary.outline.head.at->language;
}

static inline bool unit_is_example(const Unit *unit) {
  return unit->path_classes & NAMED(EXAMPLE_FOLDER);
}

// For a pass over all tasks, which would wait for each evaluation's head, and then for its end.
G_ALWAYS_INLINE static inline const Evaluation *latest_in_turn(const Project *project,
                                                               size_t task) {
  const size_t ahead = 8;
  if (task + 2 * ahead < project->task_count) {
    __builtin_prefetch(project->latest[task + 2 * ahead]);
    const char *facts = (const char *)evaluation_facts(project->latest[task + ahead]);
    __builtin_prefetch(facts);
    __builtin_prefetch(facts + 64);
  }
  return project->latest[task];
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
void unit_drop_evaluations(Unit *unit);
void unit_clear(Unit *unit);

// edited.c
// As facts_read(), for a file that the cache has in an earlier state.
Facts *read_edited(const Project *project, const Unit *unit, Text text, const char **refusal);

// modules.c
void project_find_removed_modules(Project *project);

// solve.c
void project_solve(Project *project);
// Adds an Observation for each expression of a parsed file.
void project_observe(const Project *project, const Unit *unit, GArray *observed);

// findings.c
void project_report(const Project *project, Report *report);

// link/link.c
// Gives each unit its place in the numbering of functions, slots and the rest.
void project_number(Project *project);
// Fills in the edges, the flows and the functions' links. Fails if the entry is not in the project.
bool project_link(Project *project, GError **error);
