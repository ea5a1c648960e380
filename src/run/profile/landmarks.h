// Keeps a loop's first, latest and slowest steps in detail, as its timelines go by.
#pragma once

#include "run/profile/detail.h"
#include "run/profile/profile.h"

// After profile_add() has had the timeline. `details` is indexed by DetailKind.
void landmarks_note(Detail **details, const Timeline *timeline, const Profile *profile,
                    const Process *process, Kernels *kernels);
