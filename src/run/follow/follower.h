// Follows one process's log: cuts it into stretches, adds each one's Result to the total, and drops
// what has been folded.
#pragma once

#include "run/follow/stretch.h"

typedef struct Follower Follower;

typedef enum {
  FOLLOW_READ_ONLY,
  FOLLOW_AND_DROP,
  // It saves the profile beside the log, and drops nothing until the log is half of `max_log`.
  FOLLOW_AND_KEEP,
} Following;

// `options` must outlive it.
Follower *follower_open(const char *log, const FoldOptions *options, Following following,
                        GError **error);
void follower_free(Follower *follower);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Follower, follower_free)

// Whether the log can be read from its start.
bool follower_has_whole_log(const Follower *follower);
// Goes on from a profile that was saved of this log, and takes it over, unless that fails. Races
// and memory then stay as the profile has them.
bool follower_resume(Follower *follower, Result *profile);

// Folds one stretch if one is due, and says so.
bool follower_work(Follower *follower);
// For when no stretch is due. Pins new source files and, in a kept folder, saves the result so far
// each SO_FAR_PERIOD_S.
enum { SO_FAR_PERIOD_S = 30 };
void follower_keep_up(Follower *follower);
// Whether nothing more will be written.
bool follower_writer_is_gone(const Follower *follower);
// The process outlives the window, even if it has made no call since.
void follower_close_window(Follower *follower);
// Folds all that has been written, and gives up the total.
Result *follower_finish(Follower *follower);

// The calls and samples that are not folded yet, as far as they fit in a stretch.
const Process *follower_tail(Follower *follower);
// New results, with a preview of the tail: of the whole run so far, and of about its last minute.
// The preview is renewed as often as a tenth of the time allows.
Result *follower_so_far(Follower *follower);
Result *follower_recent(Follower *follower);
// Whether something that ended then belongs to the last minute.
bool time_is_recent(uint64_t end_ns);
