// A program may make no call for longer than its samples fit in a stretch. That time belongs with
// the next call, so it is put off until then, with a part of its samples.
#pragma once

#include "log/recording.h"

typedef struct {
  GArray *kept, *lent;  // of LogSample
} Pause;

Pause pause_new(void);
void pause_clear(Pause *pause);
// For a stretch that has just been cut. Puts the samples of the pause before its own, until the
// next call. If it `goes_on`, the stretch then ends with its last call, or else at `since_ns`, and
// what follows that is the new pause.
void pause_pass(Pause *pause, Process *process, uint64_t since_ns, bool goes_on);
