// The results of the processes of one run, from one node or from many.
#pragma once

#include "run/profile/result.h"

typedef struct {
  GPtrArray *results;     // of Result
  GPtrArray *lost;        // of char *: why a process has none
  bool unfinished;        // the program failed, or was not seen to its end
  bool merged;            // by `gpuguard report`, which names all that is lost on standard error
  GPtrArray *folders;     // of char *: where its logs are, with the records of its hangs
  int status;             // of a program that failed, or 0
  const char *failed_in;  // its folder, if the job is read from one; interned
} Job;

Job *job_new(void);
void job_free(Job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_free)
// Moves all of `other` into the job, and frees it.
void job_take(Job *job, Job *other);
// By the time of their first calls.
void job_sort(Job *job);

// The process whose main loop took longest, or the one with most calls. NULL if there is none.
const Result *job_main_result(const Job *job);
// Whether a log is missing or ends early, or calls went unrecorded.
bool job_is_partial(const Job *job);
// Of the recorded calls, the share that was folded and not only counted.
double job_seen_share(const Job *job);
// Whether all of the program was seen, so that it can be said to keep to a limit.
bool job_is_whole(const Job *job);

static inline Result *job_result(const Job *job, guint index) {
  return job->results->pdata[index];
}

// Interned: the file name of a process's script, or else of its program.
const char *command_program(const char *command);
