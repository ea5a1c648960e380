// Stage 1: what the code uses, and how hard it will be to port. All of it is read from the source,
// so all of it is an estimate.
#pragma once

#include "port/port.h"
#include "port/sources/sources.h"

// Adds each file's lines and kernels to its entry, and returns the project's inventory.
json_t *analyze_sources(const Sources *sources);
// Adds what follows from the findings: score, difficulty, predictions and effort.
bool analyze_difficulty(json_t *analysis, const Sources *sources, const PortOptions *options,
                        GError **error);
