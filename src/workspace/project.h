// A file's project is the nearest folder above it that holds .gpuguard.yaml or .git.
// What is found here is remembered until projects_forget(). Main thread only.
#pragma once

#include "workspace/config.h"

// For an absolute file or folder. NULL if it is in no project.
const char *project_root_of(const char *path);
// The configuration of the project at `root`; the defaults for a NULL root.
const Config *project_config(const char *root, GError **error);
// The configuration of the working directory's project.
const Config *project_config_here(GError **error);
// Relative to its project's root, or else to the working directory. Points into `path`.
const char *project_relative_path(const char *path);
void projects_forget(void);

// Applies the `exclude` and `rules` of each finding's project.
bool projects_configure(Report *report, GError **error);

bool folder_has(const char *folder, const char *name);
bool folder_is_project(const char *folder);
