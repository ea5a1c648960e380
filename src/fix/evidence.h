// What the analysis knows of the expressions in the files that have fixable findings.
#pragma once

#include "check/query.h"

typedef struct Evidence Evidence;

Evidence *evidence_new(void);
void evidence_free(Evidence *evidence);
// For CheckerOptions.inspect. It replaces what was known of those files.
void evidence_gather(CheckAnalysis *analysis, Report *report, void *evidence);
// The expression with exactly these bytes, or NULL.
const ValueFacts *evidence_find(const Evidence *evidence, const char *path, size_t start,
                                size_t end);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Evidence, evidence_free)
