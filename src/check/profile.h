// `check --profile`: the lines of a `gpuguard run` report, found again in today's source.
#pragma once

#include "check/check.h"
#include "workspace/discover.h"

typedef struct Profile Profile;

Profile *profile_load(const char *path, GError **error);
void profile_free(Profile *profile);

// An array of CheckProfileLine for the set's files, which borrows from the set.
GArray *profile_locate(Profile *profile, const FileSet *set);
// How many of the profile's lines have been found in some set, and how many it has.
size_t profile_found_count(const Profile *profile);
size_t profile_line_count(const Profile *profile);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)
