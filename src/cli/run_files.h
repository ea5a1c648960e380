// Which files a run reads and writes, so that no output destroys one of them.
#pragma once

#include "cli/run_options.h"

bool run_files_check(const RunOptions *options, char **command, GError **error);
