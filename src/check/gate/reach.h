// Which calls lead a step to a finding, and findings for the new ones among them.
#pragma once

#include "check/query.h"
#include "report/calls.h"

// The hot calls, and perhaps the cold ones, that lead to an error or a warning of the report,
// without their `source`.
GPtrArray *reach_collect(const CheckAnalysis *analysis, const Report *report, bool with_cold);
// Removes the calls that a `gpu-ok` covers, and marks such a comment as in use.
void reach_suppress(GPtrArray *calls, const GPtrArray *suppressions);
// Removes the calls that lead to none of these findings.
void reach_keep_leading_to(GPtrArray *calls, const GPtrArray *findings);
// Sets their `leads_to_asked`.
void reach_mark_leading_to(GPtrArray *calls, const GPtrArray *asked);

// Adds a finding for each call that `novelty` has as new and that leads to one of `accepted`.
void reach_report_new(const GPtrArray *calls, const CallNovelty *novelty, const GPtrArray *accepted,
                      Report *added);
