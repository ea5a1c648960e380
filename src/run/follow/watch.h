// While the program runs, one thread folds its logs and calls the observers. The analysis is not
// safe from two threads, so between watch_start() and watch_finish() it belongs to that one.
#pragma once

#include "run/follow/stretch.h"
#include "run/profile/job.h"

typedef struct Watch Watch;

typedef struct {
  // About four times a second, though not while a stretch is being folded.
  void (*tick)(void *data, Watch *watch);
  void *data;
} Observer;

typedef struct {
  const char *folder;
  const FoldOptions *fold;
  bool keeps;               // the folder stays, so profiles are saved in it
  const GArray *observers;  // of Observer
  // Gets the job once the window of --for is over, unless the program has ended by then.
  void (*window_over)(void *data, const Job *job);
  void *data;
} WatchOptions;

Watch *watch_start(WatchOptions options);
// Once the program has ended: ends the thread, folds the rest, and frees the watch. NULL if
// `window_over` has had the job.
Job *watch_finish(Watch *watch);

// For observers. New jobs: of the whole run so far, and of about its last minute. Their latest part
// is a preview, so a total may fall a little from one to the next. Processes that ended long ago
// may be left out.
Job *watch_totals(Watch *watch);
Job *watch_recent(Watch *watch);
// Of those that are still running.
guint watch_process_count(const Watch *watch);
// The calls and samples that are not folded yet. Valid until the tick returns.
const Process *watch_tail(Watch *watch, guint process);
const char *watch_folder(const Watch *watch);
