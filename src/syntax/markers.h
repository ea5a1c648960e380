// The comments that speak to gpuguard, and the lines that each applies to.
#pragma once

#include "syntax/parse.h"

typedef enum { MARKER_OK, MARKER_HOT, MARKER_COLD } MarkerKind;

// Lines and columns start at 1, and columns count characters.
typedef struct {
  MarkerKind kind;
  int line, column;           // of "gpu-ok", "gpu-hot" or "gpu-cold"
  int first_line, last_line;  // what it applies to; its own line if there is nothing
  char *reason;               // the text after the colon, or NULL; owned by the array
} Marker;

// An array of Marker in source order, never NULL. Free with g_array_unref().
//
// A comment after code applies to that statement, and one on its own line to the next. For a
// function, loop or block, gpu-ok covers only the header; gpu-hot and gpu-cold cover all of it,
// from its decorators or attributes, and may also stand first in its body.
GArray *markers_find(const SourceTree *source);
