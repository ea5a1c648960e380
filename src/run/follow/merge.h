// One job from the folders of its nodes.
#pragma once

#include "run/follow/kept.h"

// What can't be read, belongs to another job or is missing is named in the job's `lost`.
Job *job_merge_folders(char *const *folders, const FoldOptions *options);
