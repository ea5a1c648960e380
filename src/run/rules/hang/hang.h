// The rule `hang`. While the program runs, a HangWatch reads the pulses of its processes, and keeps
// a copy of those that stand still together. Findings are made from such copies, so those of
// several nodes can be put side by side afterwards.
#pragma once

#include "report/finding.h"

typedef struct HangWatch HangWatch;

// `folder` is where the processes keep their pulses, and where the copies go.
HangWatch *hang_watch_new(const char *folder, double limit_s);
void hang_watch_free(HangWatch *watch);

// Whether the process is known to go round a loop that is no server's.
typedef bool NoServerTest(void *data, int pid);

// To be called a few times a second. If a hang has just reached the limit, this adds its finding to
// the report, and every stack to the footer. If one has ended, the footer says so.
void hang_watch_look(HangWatch *watch, NoServerTest *is_no_server, void *data, Report *report);

bool hang_watch_sees_hang(const HangWatch *watch);
// Once the program has ended. Only the copies stay in the folder.
void hang_watch_finish(HangWatch *watch, bool succeeded);

// Adds a finding for each hang that was kept in the folders or below them. A copy that can't be
// read is named as skipped.
void hangs_find(const GPtrArray *folders, Report *report);
// Whether the folder itself has a copy from a hang that has not ended.
bool hang_lasts_in(const char *folder);
// Adds one finding for all such copies below the folder, with the stacks in the footer. Returns
// their number, and sets that of the job's ranks that have none.
guint hang_find_lasting(const char *folder, Report *report, int *missing);
