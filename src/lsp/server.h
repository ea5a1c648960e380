// `gpuguard lsp`: a language server over the same analysis as `check`.
#pragma once

#include <stdio.h>

#include "report/baseline.h"

// Serves until the client says `exit` or goes away, and returns the exit status. `baseline` may be
// NULL. Sets the error if the messages could not be read.
int lsp_serve(int input, FILE *output, const Baseline *baseline, GError **error);
