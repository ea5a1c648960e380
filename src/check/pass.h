// What checker.c and pass_files.c share.
#pragma once

#include "check/checker.h"
#include "check/gate/survey.h"
#include "workspace/changes.h"

// One project's pass.
typedef struct {
  Discovery *discovery;
  const CheckerOptions *options;
  const FileSet *set;
  FileSet view;           // the set as the analysis gets it; it borrows paths and content
  GHashTable *notebooks;  // an absolute path to its Notebook
  Changes *changes;       // NULL until it is needed
  Survey survey;          // this project's findings
  Baseline *baseline;     // unless it is the options' own
  json_t *summary;        // of all projects
  Report *all;            // of all projects
} Pass;

void summary_add(json_t *summary, const char *key, size_t count);
// NULL for no cache.
const char *pass_cache_folder(const CheckerOptions *options);
// Fills in the view and the notebooks.
bool pass_add_files(Pass *pass, GError **error);
void pass_load_sources(const Pass *pass, const Report *report, const GPtrArray *calls);
bool pass_skip_refused(Pass *pass, const char *message, GError **error);
void pass_place_in_cells(const Pass *pass, Finding *finding);
