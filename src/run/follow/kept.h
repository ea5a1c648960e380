// The results in a folder of --keep-log, whether its job is running, finished or killed.
#pragma once

#include "run/follow/stretch.h"
#include "run/profile/job.h"

typedef enum {
  PREFER_PROFILES,  // which is quick, and needs neither the binaries nor the logs
  PREFER_LOGS,  // so that the options apply; a log that is no longer whole still has its profile
} Preference;

// What can't be read is named in the job's `lost`. Fails only if the folder can't be listed.
Job *job_read(const char *folder, const FoldOptions *options, Preference preference,
              GError **error);
// Whether it has logs, profiles or ranks' folders of its own, or a run has begun in it.
bool folder_holds_run(const char *folder);
