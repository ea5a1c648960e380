// A run as text, as JSON fields, as a web page, and as a trace for Perfetto.
#pragma once

#include "run/profile/gpu_time.h"
#include "run/profile/ledger.h"

// The ledger and all after it are NULL without a steady state.
typedef struct {
  Analysis *analysis;
  const Job *job;
  const Result *main;
  Ranks *ranks;
  const RankRow *rank;  // that of the main process, or NULL
  Ledger *ledger;
  Replay *replay;
  Replay *landmarks[DETAIL_KINDS];  // of a long run; the typical one is `replay`, and NULL here
  GArray *by_line, *by_kernel;      // of GpuTime
} Scene;

// summary.c: what was seen, what a step does, and what is missing.
void summary_write(const Scene *scene);
void summary_write_race_coverage(Report *report, const Job *job);
void summary_write_out_of_memory(Report *report, const Job *job);

// ledger_text.c. Times in a step are all shown in the unit that suits the step.
typedef struct {
  double us;
  const char *name;
  int decimals;
} Unit;

Unit unit_for(double step_us);
void append_in_unit(GString *out, double us, Unit unit);
extern const char *const PHASE_NAMES[PHASE_COUNT];
// The ledger opens the report; `remarks` gets the sentences that follow it.
void ledger_write_text(const Scene *scene, GString *table, GString *remarks, GString *gpu_time);
// Says what each finding costs in a step, and folds those that are worth little.
void findings_describe_costs(const Scene *scene);

// ledger_json.c. The second runs once baselines have removed findings.
void ledger_write_json(const Scene *scene, const Savings *savings);
void ledger_balance_json(const Scene *scene);

// `remarks` is the text's headline, less what the page draws.
void view_html(GString *out, const Scene *scene, const char *remarks);
// In the Trace Event format.
void view_trace(GString *out, const Scene *scene);

// html_ledger.c: the page's sections on the whole run.
void append_element(GString *out, const char *tag, const char *class, const char *text);
// The same, with what stands in backticks as code.
void append_prose(GString *out, const char *tag, const char *class, const char *text);
void html_append_ledger(GString *out, const Scene *scene);
void html_append_steps(GString *out, const Scene *scene);
void html_append_gpu_time(GString *out, const Scene *scene);
// Where the row's finding stands in the report, or -1.
int row_finding_index(const Scene *scene, const LedgerRow *row);

// step.c: one typical step, now and as predicted, for the page's script.
json_t *typical_step_json(const Scene *scene);
// Such as "the slowest step: 778". The caller frees it.
char *landmark_title(const Scene *scene, DetailKind kind);
// The caller frees it.
char *host_name(const Timeline *timeline, unsigned host);
// The row that asks for the task's wait to go, or NULL.
const LedgerRow *task_stall_row(const Scene *scene, const Task *task);
