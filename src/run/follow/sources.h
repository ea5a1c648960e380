// A program's source may be edited while it runs, and its line numbers are those of the old text.
// So the user's files are pinned as soon as a log names them.
#pragma once

#include "log/recording.h"

#define SOURCE_SUFFIX ".ggsource"

// How many of a process's strings, sites and sampled frames have been looked at. Starts as zeros.
typedef struct {
  guint strings, sites, nodes;
} SourcesSeen;

// With a `folder`, a copy of each file is saved there, with an excerpt of the other files.
void sources_pin(const Process *process, SourcesSeen *seen, const char *folder);
// Takes such a copy, if lines have been added to its file or removed since.
void sources_pin_saved(const char *copy);
