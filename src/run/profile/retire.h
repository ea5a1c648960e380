// A job may start any number of processes. Those that have ended, and that no report would show on
// their own, become one Result.
#pragma once

#include "run/profile/job.h"

// It leaves the last `recent` results alone, and with `all_ranks` every rank. The others must have
// ended. The order stays.
void job_retire(Job *job, guint recent, bool all_ranks);
