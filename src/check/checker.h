// Runs the analysis on what was discovered, and leaves the findings that the user should see. Both
// `check` and `lsp` come through here.
#pragma once

#include "check/profile.h"
#include "check/query.h"
#include "report/baseline.h"
#include "workspace/discover.h"

typedef struct {
  char **hot;                  // further patterns, ending with NULL; may be NULL
  const char *entry;           // the absolute path of the only program of interest; may be NULL
  const char *entry_function;  // where it starts; may be NULL
  const char *since;  // also report what the change since this revision brings about, anywhere
  bool only_changes;  // and nothing else
  bool staged;        // the files came from the index
  const Baseline *baseline;  // or NULL for the one that the configuration names
  bool no_baseline;
  bool writes_baseline;
  bool keeps_calls;     // in the report, as for writing a baseline
  Profile *profile;     // may be NULL
  GHashTable *unsaved;  // an absolute path to the GBytes that stand for it; may be NULL
  int jobs;             // 0 for all cores
  bool no_cache;
  bool alone;  // leave out the files that are only context
  void (*progress)(size_t done, size_t total, void *data);
  void *progress_data;
  // Called for each project, with the findings in its reported files before any is dropped.
  void (*inspect)(CheckAnalysis *analysis, Report *report, void *data);
  void *inspect_data;
} CheckerOptions;

// What was not checked is in `skipped`. The summary has `files`, `files_with_syntax_errors`,
// `files_skipped`, `suppressed` and `baselined`.
Report *checker_run(Discovery *discovery, const CheckerOptions *options, GError **error);

// Reads a count from the summary.
size_t summary_count(const Report *report, const char *key);
