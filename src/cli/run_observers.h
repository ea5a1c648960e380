// What speaks while the program runs: --live, --metrics and --hang.
#pragma once

#include "cli/run_options.h"
#include "run/follow/watch.h"

typedef struct Observers Observers;

// Also tells the probe of --hang.
bool observers_check_options(RunOptions *options, GError **error);
// Before the program starts, so that a port in use stops the run.
Observers *observers_new(const RunOptions *options, GError **error);
// Once it has started: appends an Observer for each option that was given.
void observers_start(Observers *observers, const char *folder, GArray *list);
// After watch_finish(). Whether a hang was reported as an error.
bool observers_saw_hang(const Observers *observers);
// Gives the terminal and the port back.
void observers_free(Observers *observers, bool program_succeeded);
