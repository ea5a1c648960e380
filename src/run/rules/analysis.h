// From logs to a report: steps.c finds the steady state, waits.c the calls that stall in it, and
// stalls.c makes a finding of each line's. Budgets and the summary come after gpu-ok comments.
#pragma once

#include "log/recording.h"
#include "report/finding.h"
#include "run/timeline/steps.h"

// The calls of one line that stall under one rule, in every process; or its idle time under one.
typedef struct {
  uint32_t id;  // from 1; what Process.stall_at holds
  // In the report, until gpu-ok comments, the configuration or a baseline remove it: then
  // analysis_forget_removed() makes this NULL.
  Finding *finding;
  uint32_t part_of;  // the Stall whose finding also speaks for this one, or 0
  double per_step;
  GHashTable *in_regions;  // interned region name → how many of its calls were inside
} Stall;

typedef struct {
  Recording *recording;
  GPtrArray *stalls;  // of Stall, by id; element 0 is NULL
  Report *report;
  bool found_step;  // some process repeats the line that the user named
} Analysis;

// Takes ownership of the recording. `step` may be NULL.
Analysis *analysis_new(Recording *recording, const StepLine *step);
void analysis_free(Analysis *analysis);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Analysis, analysis_free)

// The process whose main loop took longest, or the one with most calls.
const Process *analysis_main_process(const Analysis *analysis);
// Adds the finding, unless it is NULL, to the report, and gives it a Stall.
Stall *analysis_add_stall(Analysis *analysis, Finding *finding);
void analysis_forget_removed(Analysis *analysis);

// stalls.c: adds the findings, most time blocked first.
void stalls_find(Analysis *analysis);

// default_stream.c. `wanted` says for a source file whether every use in it is to be reported.
void default_streams_find(Analysis *analysis, bool (*wanted)(const char *path));
// Reports the calls that --abort-on stopped, and appends their backtraces to `text`.
void forbidden_calls_find(Analysis *analysis, GString *text);
