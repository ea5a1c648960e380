// From logs to a report: steps_find(), stalls_find(), the budgets, then the summary.
#pragma once

#include "report/finding.h"
#include "run/recording.h"

// The calls of one line that stall under one rule, in every process.
typedef struct {
  uint32_t id;  // from 1; what Process.stall_at holds
  // In the report, until gpu-ok comments, the configuration or a baseline remove it: then
  // analysis_forget_removed() makes this NULL.
  Finding *finding;
} Stall;

typedef struct {
  Recording *recording;
  GPtrArray *stalls;  // of Stall, by id; element 0 is NULL
  Report *report;
} Analysis;

// The process whose main loop took longest, or the one with most calls.
const Process *analysis_main_process(const Analysis *analysis);
void analysis_forget_removed(Analysis *analysis);
