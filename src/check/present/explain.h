// What the analysis knows at one line, in words: for `explain FILE:LINE` and for hover.
#pragma once

#include "check/checker.h"

typedef struct {
  const char *path;  // absolute; the discovery reports this file
  int cell;          // of a notebook, or 0
  int line;
} ExplainedPlace;

typedef struct {
  GString *text;      // safe for a terminal
  bool concerns_gpu;  // the line has a stall, a call that leads to one, an array or a device
} Explanation;

// Fails if the file has no such line, or is not checked.
bool explain_line(Discovery *discovery, CheckerOptions options, ExplainedPlace place,
                  Explanation *explanation, GError **error);
void explanation_clear(Explanation *explanation);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Explanation, explanation_clear)
