// Two runs side by side. saved_run.c reads each from its report, changes.c pairs their rows,
// slowdown.c holds the step to a limit, and write.c gives text and JSON.
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

typedef enum { BY_CAUSE, BY_LINE, BY_KERNEL, BY_STALL, BREAKDOWN_COUNT } Breakdown;

// Strings are interned, and empty where they don't apply.
typedef struct {
  const char *name;  // a rule or a kernel
  const char *path;
  const char *text;  // the line's fingerprint
  int line;
  double us, calls;  // in a step
} Share;

typedef struct {
  double us, margin_us;
} Estimate;

typedef struct {
  double us, low_us, high_us;
} Quantile;

// One of several that a command ran.
typedef struct {
  const char *name, *arguments;  // interned; the second is their hash
  Estimate mean;
  Quantile median, p90;
  double steady_us;
} Program;

typedef struct {
  const char *path;  // borrowed
  json_t *summary;
  Estimate mean;  // of a step; 0 if steps were not timed
  Quantile median, p90;
  double idle_us, steps, calls;
  bool has_ledger, has_margins, partial, lacks_findings;
  GArray *programs;                 // of Program, the ledger's first; empty if there was only that
  GArray *shares[BREAKDOWN_COUNT];  // of Share; NULL for what the report doesn't tell
} SavedRun;

SavedRun *saved_run_load(const char *path, GError **error);
// `findings` may be NULL, and `path` is only for messages.
SavedRun *saved_run_read(const char *path, json_t *summary, const json_t *findings, GError **error);
void saved_run_free(SavedRun *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SavedRun, saved_run_free)

typedef struct {
  const Share *old, *new;  // one is NULL for a row that came or went
  const Share *latest;     // `new`, unless it went
  double us;
} Change;

// Of Change, the largest first; NULL unless both runs have this breakdown.
GArray *changes_between(const SavedRun *old, const SavedRun *new, Breakdown breakdown);

typedef enum { SLOWDOWN_MET, SLOWDOWN_IN_SPREAD, SLOWDOWN_EXCEEDED, SLOWDOWN_ON_A_PART } Verdict;

typedef struct {
  double limit, percent, margin;  // all in percent of the old step
  Verdict verdict;
  bool rough;           // just one of the two steps was timed as 0.1.0 did
  const char *program;  // whose step it is, if the runs have several
} Slowdown;

// Fails if the run has no step time.
bool slowdown_check_run(const SavedRun *run, GError **error);
// Whether the two seem to mean different loops by a step.
bool steps_are_unlike(const SavedRun *old, const SavedRun *new);
// Whether each has the ledger of another of their programs.
bool ledgers_are_unlike(const SavedRun *old, const SavedRun *new);
// For two runs with step times.
Slowdown slowdown_measure(const SavedRun *old, const SavedRun *new, double limit);
// The same for any two, and of their program that slowed most; fails if their steps can't be
// compared.
bool slowdown_judge(const SavedRun *old, const SavedRun *new, double limit, Slowdown *slowdown,
                    GError **error);

// The text is safe for a terminal.
void comparison_write_text(GString *out, const SavedRun *old, const SavedRun *new);
// Only the tables, with at most `rows` rows each.
void comparison_write_tables(GString *out, const SavedRun *old, const SavedRun *new, guint rows);
json_t *comparison_json(const SavedRun *old, const SavedRun *new);
void slowdown_write_text(GString *out, const Slowdown *slowdown);
json_t *slowdown_json(const Slowdown *slowdown);
