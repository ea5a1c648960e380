// All of a project's findings, also in files that nobody asked about, and the calls that lead to
// them. A baseline or an earlier revision says which of them are new.
#pragma once

#include "report/baseline.h"
#include "workspace/changes.h"

typedef struct {
  Report *asked;     // the findings in the files that are reported
  Report *context;   // those in the others
  GPtrArray *calls;  // of StallingCall
} Survey;

Survey survey_new(void);
void survey_clear(Survey *survey);

typedef bool (*IsAsked)(const char *path, void *data);

// Moves the findings in files that were not asked about to `context`.
void survey_sort_out(Survey *survey, IsAsked is_asked, void *data);
// Drops the calls whose findings have been suppressed or turned off.
void survey_prune_calls(Survey *survey);

// Removes the findings that the baseline lists, and returns how many of them were asked for. Adds
// one to `added` for each call that it lacks and that leads to one of those.
size_t survey_apply_baseline(Survey *survey, const Baseline *baseline, PathNamer name_of,
                             Report *added);

// since.c
typedef struct {
  Changes *changes;
  bool changed_lines_only;  // otherwise every finding that was asked for stays
  bool looks_elsewhere;     // in files that did not change
  IsAsked is_asked;
  // The file's present code, or NULL if it is on the disk.
  GBytes *(*content_of)(const char *path, void *data);
  void *data;
} Since;

// Leaves in `asked` what the change brings about, and adds to `added` a finding for each new call
// that leads to an older one. Nothing was asked of `before`, which is NULL for a first commit.
void survey_keep_new(Survey *now, const Survey *before, const Since *since, Report *added);
