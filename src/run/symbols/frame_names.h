// Short names for a frame's file and function that still say which one it is.
#pragma once

#include "run/symbols/stacks.h"

// The last part of a path, or of "PATH:LINE"; a package's own file keeps its folder. Points into
// it.
const char *file_label(const char *path);
// A special method, such as __init__, with its class where the source shows that. The caller frees
// it.
char *function_label(const Frame *frame);
