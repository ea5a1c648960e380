// What to fix first.
#pragma once

#include "check/query.h"

// Gives each finding its `priority`, while the analysis can still be asked.
void rank_weigh(const CheckAnalysis *analysis, Report *report);

// Numbers the findings: by measured cost, then by severity, frequency and certainty. Those of one
// cause follow the first of them. With `reorder`, the report is put in that order; otherwise its
// summary gets the order as `ranking`.
void rank_findings(Report *report, bool reorder);
