// A report at a glance: its most important findings, and counts by rule and by folder.
#pragma once

#include "report/finding.h"

// Opens a long report with both. Its findings are in the order of their ranks.
void overview_open(Report *report);
// Puts all the counts in the headline, and in the summary as `statistics`.
void overview_add_statistics(Report *report);
