// One report's findings from the results of a job's processes.
#pragma once

#include "run/profile/job.h"
#include "run/profile/savings.h"

// Adds a Stall for each entry of `main`, in their order, and then for what only other processes
// have. Causes of idle time are those of `main` alone. The caller frees the savings' `stalls`.
Savings job_gather(const Job *job, const Result *main, Analysis *analysis);
// Adds the calls that --abort-on stopped, and appends their backtraces to `text`.
void job_gather_forbidden(const Job *job, Report *report, GString *text);
