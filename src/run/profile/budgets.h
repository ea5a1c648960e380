// Budgets: how many stalls of a kind one step may have, such as "readback=0" or "update:all=0".
#pragma once

#include "run/profile/job.h"

typedef struct {
  const char *region;  // interned; NULL for the whole steady state
  const char *rule;
  double limit;
} Budget;

// Appends the budgets of "[REGION:]KIND=N[,KIND=N...]" to an array of Budget.
bool budgets_parse(const char *text, GArray *budgets, GError **error);
// Makes errors of the findings over a budget, and notes of those within one, and adds `budgets` to
// the summary. Fails if the run had nothing to hold a budget to.
bool budgets_apply(const GArray *budgets, const Job *job, Analysis *analysis, GError **error);
