// Stage 1: what the code uses, and how hard it will be to port. All of it is read from the source,
// so all of it is an estimate.
#pragma once

#include "port/port.h"
#include "port/sources/sources.h"

typedef enum {
  TERM_KLOC,
  TERM_KERNELS,
  TERM_LIBRARIES,
  TERM_MULTI_GPU,
  TERM_FIXED,
  TERM_CRITICAL,
  TERM_HIGH,
  TERM_MEDIUM,
  TERM_UNSUPPORTED,
  TERM_COUNT
} Term;

typedef struct {
  const char *rule, *cause, *effect;
  int places, fixable;
} Prediction;

// Its strings are static or interned.
typedef struct {
  int lines, kernels;
  GTree *apis;  // each CUDA function's name to the number of its calls
  GPtrArray *libraries;
  const char *multi_gpu_reason;  // NULL if it works on one
  Bound bound;
  const char *bound_reason;
  // From analyze_difficulty():
  const char *difficulty, *difficulty_reason, *formula;
  int score;
  GPtrArray *unsupported;
  GArray *predictions;  // of Prediction
  double counts[TERM_COUNT], hours_each[TERM_COUNT], hours, cost;
} Analysis;

// Sets each file's `kernels`, and takes the project's inventory.
void analyze_sources(Analysis *analysis, const Sources *sources);
// Adds what follows from the findings: score, difficulty, predictions and effort.
bool analyze_difficulty(Analysis *analysis, const Sources *sources, const PortOptions *options,
                        GError **error);
void analysis_clear(Analysis *analysis);
const char *term_name(Term term);
