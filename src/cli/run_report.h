// From a job's results to the report, its verdicts and the exit status.
#pragma once

#include "cli/run_options.h"
#include "run/profile/job.h"

// `launch` is the program's ending; NULL if this command did not see it end.
int run_report(RunOptions *options, const Job *job, Launch *launch);
// On standard error, the backtraces of the calls that --abort-on stopped. `report` gets them too.
void run_report_forbidden(const Job *job, Report *report);
