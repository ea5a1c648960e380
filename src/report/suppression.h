// `gpu-ok: reason` comments, applied to a report.
#pragma once

#include "report/finding.h"

// Owns its strings.
typedef struct {
  char *path;                 // absolute
  int line, column;           // of "gpu-ok"
  int first_line, last_line;  // of the statement that it covers
  char *reason;               // NULL or empty if none is given
  bool forbidden;             // it is new, and the configuration allows no new ones
  bool covers_call;           // of a function that stalls, which is reason enough for it
  bool may_serve_others;      // only one of the project's programs is checked
} Suppression;

// Copies the strings.
Suppression *suppression_new(const char *path, int line, int column, int first_line, int last_line,
                             const char *reason);
void suppression_free(Suppression *suppression);

// Removes the findings that start in a statement suppressed with a reason, and returns how many.
// With `audit`, appends a `bad-suppression` finding for each comment that has no reason, has
// nothing to suppress, or is forbidden.
size_t suppressions_apply(const GPtrArray *suppressions, Report *report, bool audit);
