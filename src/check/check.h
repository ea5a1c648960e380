// The analysis behind `gpuguard check`: a project's source files in, findings out.
#pragma once

#include "check/query.h"
#include "report/finding.h"
#include "workspace/source_file.h"

// A line that ran on every step of a measured run.
typedef struct {
  const char *path;  // relative to the project's root
  int line;
  const char *rule;  // how it stalled there, or NULL if it only ran
  Cost cost;
} CheckProfileLine;

// Everything is borrowed for the length of the call.
typedef struct {
  const char *root;  // absolute
  const CheckFile *files;
  size_t file_count;
  const CheckApiRow *api_rows;
  size_t api_row_count;
  const CheckProfileLine *profile;
  size_t profile_count;
  const char *entry_path;  // relative to the root: only this program is of interest; may be NULL
  const char *entry_function;  // where it starts in that file; may be NULL
  bool infer;                  // false: only listed files and `gpu-hot` functions are hot
  bool with_context;           // findings and suppressions are wanted in the other files too
  int jobs;                    // at least 1
  const char *cache_dir;       // NULL for no cache
  // Called by one thread at a time while files are parsed. May be NULL.
  void (*progress)(size_t done, size_t total, void *data);
  void *progress_data;
  // Called once the findings are in the report, while the analysis can be asked. May be NULL.
  void (*inspect)(CheckAnalysis *analysis, Report *report, void *data);
  void *inspect_data;
} CheckRequest;

typedef struct {
  size_t files;                  // reported files
  size_t with_syntax_errors;     // among those
  size_t from_cache;             // of all files
  bool kept_links, kept_values;  // from the run before
  bool entry_has_no_step;
  GPtrArray *refused;       // messages, each naming a reported file that is past a limit
  GPtrArray *suppressions;  // of Suppression, in the reported files
} CheckOutcome;

// Adds the findings to the report, ordered by path and position and not yet suppressed. Fails on
// a reported file that cannot be read, or on a bad API row. Clear the outcome in either case.
bool check_project(const CheckRequest *request, Report *report, CheckOutcome *outcome,
                   GError **error);
void check_outcome_clear(CheckOutcome *outcome);
// Fails as check_project() would on this row.
bool check_api_row(const CheckApiRow *row, GError **error);
