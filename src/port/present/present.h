// The result as JSON, in words and as a page. The shared writers write the findings themselves.
#pragma once

#include "port/analyze.h"

typedef struct {
  int lines, changes, fixer_changes, fixed, compiled, ran, matched, verified;
} Totals;

typedef struct {
  const PortOptions *options;
  char *out;  // absolute, or NULL
  Sources *sources;
  Analysis analysis;
  Totals totals;
} PortResult;

// Fills in the report's summary, and the further fields of each risk that the sources still hold.
void present_json(Report *report, const PortResult *result);
// Fills in the report's headline and footer.
void present_text(Report *report, const PortResult *result);
// A page with that text and, file by file, what is left to do, what was fixed, and the diff.
GString *present_html(const Report *report, const Sources *sources);

typedef struct {
  const char *path, *original, *verification;
  const GPtrArray *findings;  // of Finding
  int attempt;
} FixerRequest;

// What the fixer gets on standard input.
GString *present_fixer_request(const FixerRequest *request);
