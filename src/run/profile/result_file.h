// A Result as NAME.ggprofile, with its steps in detail beside it as NAME.ggsteps.
#pragma once

#include "run/profile/result.h"

// Each replaces its file at once, so a reader meets the old one or the new one. `path` is the
// profile's.
bool result_save(const Result *result, const char *path, GError **error);
bool result_save_details(const Result *result, const char *path, GError **error);
// Leaves out the details, which only one process of a job needs. The error names the file.
Result *result_load(const char *path, GError **error);
// For a result that was loaded. Without a sound file, it goes on having none.
void result_load_details(Result *result);
