// What the workspace hands to the analysis.
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "workspace/stamp.h"

typedef struct {
  char *path;                // relative to the project's root
  GBytes *content;           // read instead of the file on disk (staged or unsaved text), or NULL
  bool reported;             // findings are wanted; the other files are only context
  bool listed_hot;           // matched by `hot:` or --hot
  bool all_default_streams;  // report every use of the default stream, not only mixed use
  Stamp stamp;               // from when it was listed, or zero; good for the first analysis only
} CheckFile;

// A user's row for a wrapper of their own.
typedef struct {
  const char *language;  // "python", "rust" or "cuda"; NULL for all
  const char *call;      // "package.module.function", "function", or ".method"
  const char *effect;    // a rule id, or "none"; may be NULL
  const char *returns;   // "device", "host", or NULL
} CheckApiRow;
