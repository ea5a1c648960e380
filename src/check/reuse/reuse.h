// Takes a project's links, and its values, from the run before, where the edits since then cannot
// have changed them.
#pragma once

#include "check/project/project.h"

// Fills in what project_link() would, but for the flows. NULL if the project has to be linked.
Reuse *reuse_links(Project *project);
// Fills in those, which only solving needs.
void reuse_flows(const Reuse *reuse);
// Fills in what project_solve() would. False if the project has to be solved.
bool reuse_values(Reuse *reuse);
// Keeps the links and values of a solved project for the next run. `reuse` may be NULL. Call it
// before cache_save().
void reuse_save(Project *project, const Reuse *reuse);
void reuse_free(Reuse *reuse);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reuse, reuse_free)
