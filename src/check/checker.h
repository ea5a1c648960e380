// Runs the analysis on what was discovered, and leaves the findings that the user should see. Both
// `check` and `lsp` come through here.
#pragma once

#include "check/profile.h"
#include "report/baseline.h"
#include "workspace/discover.h"

typedef struct {
  char **hot;                // further patterns, ending with NULL; may be NULL
  const char *diff;          // keep only findings on lines changed since this revision; may be NULL
  bool staged;               // the files came from the index
  const Baseline *baseline;  // may be NULL
  bool writes_baseline;
  Profile *profile;     // may be NULL
  GHashTable *unsaved;  // an absolute path to the GBytes that stand for it; may be NULL
  int jobs;             // 0 for all cores
  bool no_cache;
  bool alone;  // leave out the files that are only context
  void (*progress)(size_t done, size_t total, void *data);
  void *progress_data;
} CheckerOptions;

// What was not checked is in `skipped`. The summary has `files`, `files_with_syntax_errors`,
// `files_skipped`, `suppressed` and `baselined`.
Report *checker_run(Discovery *discovery, const CheckerOptions *options, GError **error);

// Reads a count from the summary.
size_t summary_count(const Report *report, const char *key);
