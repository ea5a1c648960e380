// Follows one process's log: cuts it into stretches, adds each one's Result to the total, and drops
// what has been folded.
#pragma once

#include "run/follow/stretch.h"

typedef struct Follower Follower;

// `options` must outlive it.
Follower *follower_open(const char *log, const FoldOptions *options, GError **error);
void follower_free(Follower *follower);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Follower, follower_free)

// Folds all that has been written, and gives up the total.
Result *follower_finish(Follower *follower);

// The calls and samples that are not folded yet, as far as they fit in a stretch.
const Process *follower_tail(Follower *follower);
// New results, with a preview of the tail: of the whole run so far, and of about its last minute.
// The preview is renewed as often as a tenth of the time allows.
Result *follower_so_far(Follower *follower);
Result *follower_recent(Follower *follower);
