// From the results of a job to its report. The functions are called in this order.
#pragma once

#include "run/view/view.h"

typedef struct {
  Scene scene;
  Job job;          // the one given, with `settled` in the main result's place
  Result *settled;  // or NULL
  Savings savings;
  bool timed;                 // the run has more than --stalls-only gives
  GString *table, *gpu_time;  // the parts of the headline that the page draws instead
} Conclusion;

// Makes the findings and the ledger. `main` is the process whose ledger it is; with NULL, a
// typical rank, or else job_main_result(). The job must outlive the conclusion.
Conclusion *conclusion_new(const Job *job, const Result *main);
// After gpu-ok comments have had their say: savings, the ranking and the headline.
void conclusion_rank(Conclusion *conclusion);
// After baselines have had theirs: makes the idle time add up.
void conclusion_balance(Conclusion *conclusion);
// After the summary.
bool conclusion_write_html(Conclusion *conclusion, const char *path, GError **error);
bool conclusion_write_trace(Conclusion *conclusion, const char *path, GError **error);
// Puts the ledger at the top of the text report.
void conclusion_open_text(Conclusion *conclusion);

void conclusion_free(Conclusion *conclusion);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Conclusion, conclusion_free)
