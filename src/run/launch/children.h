// The processes that the program leaves running. They become this process's children, so that it
// can wait for those that still use the GPU, and name those that it did not see to their end.
#pragma once

#include <glib.h>
#include <signal.h>

// Before the program starts.
void children_adopt(void);
// Waits until they have ended, no log in `folder` has changed for `quiet_s` seconds, or one of the
// blocked `signals` other than SIGCHLD comes. Returns a sentence for each that is still running.
GPtrArray *children_wait(const char *folder, int quiet_s, const sigset_t *signals);
