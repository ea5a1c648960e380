// The arguments of `gpuguard chips evolve`, checked.
#pragma once

#include "cli/chips_options.h"

typedef struct {
  ChipsOptions shared;
  char *validate_path, *log_path, *state_path, *seed_text, *method_name;
  guint64 seed;
  gint64 generations;
  double seconds;
  int gates, population, bins, holdout, patience;
  gboolean resume, overwrite, no_tallies, quiet;
  gg_chips_fit_options fit;  // but for the data
} EvolveOptions;

// Prints why if it fails, which it does if a file would be lost.
bool evolve_options_parse(EvolveOptions *run, int argc, char **argv);
void evolve_options_clear(EvolveOptions *run);
