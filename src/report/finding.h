// The one finding type that `check`, `run` and `port` produce, and the report that holds them.
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum { SEVERITY_NOTE, SEVERITY_WARNING, SEVERITY_ERROR } Severity;

typedef struct {
  char *path;
  int line;
  char *note;
  int cell;
  bool detail;  // left out of text output
} TraceStep;

// What `run` measured at a finding's line.
typedef struct {
  bool measured;
  int64_t count;
  int64_t bytes;
  double blocked_us;
  double saving_us, saving_with_others_us;
  double idle_us;  // of the GPU, in a step
} Cost;

// How much a finding of `check` matters, beyond its severity and cost.
typedef struct {
  int frequency, certainty;  // higher is more
  int rank;                  // from 1; 0 until the report is ranked
  int cause;                 // likewise; the same for findings that one change mends
} Priority;

// A finding owns its strings, except `rule`. Lines and columns start at 1, columns count
// characters, `end_column` is one past the last, and 0 means unknown.
typedef struct {
  const char *rule;  // an id from the rule catalogue
  Severity severity;
  char *path;  // absolute; the writers shorten it
  int line, column, end_line, end_column;
  int cell;  // in a notebook, counted from 1; lines then count within the cell
  char *message;
  char *hint;
  char *source;   // the text of `line`; where NULL, whoever needs it reads the file
  char *scope;    // the enclosing function's name, or NULL
  GArray *trace;  // of TraceStep, outermost first
  Cost cost;
  Priority priority;
  char *cost_text;  // says the cost in the producer's own words, or NULL
  bool folded;      // worth so little that text gives it one line, or as a note none
  json_t *extra;    // further JSON fields of the producer's own, or NULL
} Finding;

// Something that was asked for and not checked. With one, the exit status is never 0.
typedef struct {
  char *path;  // absolute, or NULL if it is about no file
  char *reason;
} Skip;

typedef struct {
  const char *tool;     // "check", "run" or "port"
  GPtrArray *findings;  // of Finding, in the order to show them
  json_t *summary;      // the producer adds its fields
  GString *headline;    // shown before the findings in text output
  GString *footer;      // shown after them
  const char *root;     // where SARIF and annotations give paths from; NULL for the working folder
  GArray *skipped;      // of Skip
  GPtrArray *calls;     // of StallingCall, for a baseline to keep; may be NULL
  bool ranked;          // text keeps the findings' order, whatever their severity
  const char *none_found;  // said in place of "No findings", or NULL
} Report;

Finding *finding_new(const char *rule, Severity severity, const char *path, int line);
void finding_add_trace(Finding *finding, const char *path, int line, const char *note);
Finding *finding_copy(const Finding *finding);
void finding_free(Finding *finding);
Cost cost_sum(Cost first, Cost second);

Report *report_new(const char *tool);
// Takes ownership of the finding.
void report_add(Report *report, Finding *finding);
void report_skip(Report *report, const char *path, const char *format, ...) G_GNUC_PRINTF(3, 4);
// An array of Skip, and the way to add to one that is not yet a report's.
GArray *skips_new(void);
void skips_add(GArray *skips, const char *path, const char *reason);
// Moves all findings of `other` to the end of the report.
void report_take(Report *report, Report *other);
// Frees the findings that `drop` picks, keeps the others in order, and returns how many went.
size_t report_drop(Report *report, bool (*drop)(Finding *finding, size_t index, void *data),
                   void *data);
size_t report_count(const Report *report, Severity severity);
void report_free(Report *report);

const char *severity_name(Severity severity);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_free)
