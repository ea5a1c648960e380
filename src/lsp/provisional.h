// The first answer to an edit in a large project, before the whole project has been looked at.
#pragma once

#include "report/finding.h"

// `alone` is a check of the `after` text without its project. Keeps its findings on the lines that
// changed. For the other lines it takes those of `earlier`, the report on `before`, and moves them.
void provisional_merge(Report *alone, Report *earlier, GBytes *before, GBytes *after);
