// A launcher ends the whole job when one rank fails, though another may still be saving the model.
// So a command leaves its report's status to the last of the job's commands on its host. None waits
// for another, since a script may go on to a second program that needs them all.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct LastOut LastOut;

// `job` is a LauncherPlace's. NULL if TMPDIR has no room for it.
LastOut *last_out_join(uint64_t job);
// Frees it. True in the last to leave, whose `status` becomes the highest of all.
bool last_out_leave(LastOut *group, int *status);
// Removes this file of TMPDIR if it is one that killed commands left.
void last_out_sweep(const char *name);
