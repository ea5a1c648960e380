// Findings, and the Stalls behind those that cost time: of one stretch of a process while the rules
// run, or of a whole job when it is reported.
#pragma once

#include "log/recording.h"
#include "report/finding.h"
#include "run/timeline/steps.h"

typedef struct {
  const char *name;  // interned
  uint64_t count;
} NameCount;

void name_counts_add(GArray *counts, const char *name, uint64_t count);
uint64_t name_counts_get(const GArray *counts, const char *name);

// The calls of one line that stall under one rule; or its idle time under one.
typedef struct {
  uint32_t id;      // from 1; what Process.stall_at holds
  const char *key;  // interned, and the same in every stretch; if NULL, its rule and line
  // In the report, until gpu-ok comments, the configuration or a baseline remove it: then
  // analysis_forget_removed() makes this NULL.
  Finding *finding;
  bool tallied;        // its counts are those of the StallTallies with its key
  bool gathered;       // it is many small uploads, and its fix is a single one
  bool out_of_reach;   // the user can't change its call
  uint32_t part_of;    // the Stall whose finding also speaks for this one, or 0
  const char *phrase;  // of a cause of idle time, for the ledger
  // Of a job.
  double per_step;
  GArray *in_regions;  // of NameCount: how many of its calls were inside
} Stall;

// One line's stalls of one cause in one loop.
typedef struct {
  const char *entry;  // the key of the Stall that it counts for
  uint64_t loop;      // Loop.key
  uint32_t cause;
  uint64_t count, bytes, blocked_ns;
  uint64_t first_step, last_step, steps_hit;
  uint64_t paced;      // how often fresh work had been queued since the time before
  GArray *in_regions;  // of NameCount
} StallTally;

typedef struct {
  uint64_t launches, unjudged;
  uint64_t unknown_graphs;  // of those, launches of graphs with a node whose work is unknown
  uint64_t lost_code;       // files of machine code that were needed, and missing or damaged
} RaceCoverage;

typedef struct {
  Process *process;   // NULL for a job
  GPtrArray *stalls;  // of Stall, by id; element 0 is NULL
  Report *report;
  RaceCoverage race_coverage;
  GArray *withdrawn;  // of NameCount: the keys of earlier stretches' findings that no longer hold
} Analysis;

Analysis *analysis_new(Process *process);
void analysis_free(Analysis *analysis);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Analysis, analysis_free)

// Adds the finding, unless it is NULL, to the report, and gives it a Stall.
Stall *analysis_add_stall(Analysis *analysis, Finding *finding);
void analysis_forget_removed(Analysis *analysis);

// stalls.c. Appends every tally of the stretch to `tallies`, and adds a finding for each line whose
// stalls recur, counting the `earlier` tallies of the process too.
void stalls_find(Analysis *analysis, const GArray *earlier, GArray *tallies);
// A Severity, or NOT_HOT for what belongs to warm-up or doesn't recur in a loop of so many steps.
enum { NOT_HOT = -1 };
int stall_tally_severity(const StallTally *tally, uint64_t steps, bool marked);

// default_stream.c. `wanted` says for a source file whether every use in it is to be reported.
void default_streams_find(Analysis *analysis, bool (*wanted)(const char *path));
// Reports the calls that --abort-on stopped. Each gets a Stall, with its backtrace as `phrase`.
void forbidden_calls_find(Analysis *analysis);
