// What `run` works out beyond stalls: races, wasted copies, savings, and pictures of a step.
#pragma once

#include "run/analysis.h"

typedef struct Insight Insight;

// After stalls_find(): adds the findings of `stream-race`, `redundant-copy` and `round-trip`.
Insight *insight_find(Analysis *analysis);
// After gpu-ok comments have had their say: savings, the ranking and the headline.
void insight_estimate(Insight *insight);
// After the summary.
bool insight_write_html(Insight *insight, const char *path, GError **error);
bool insight_write_trace(Insight *insight, const char *path, GError **error);

void insight_free(Insight *insight);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Insight, insight_free)
