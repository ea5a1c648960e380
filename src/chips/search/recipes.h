// The fewest gates for each function of three inputs. Each is one threshold gate, or two: a helper
// and a gate that also reads it. Inputs may be repeated, or pass through a NOT.
#pragma once

#include "chips/search/genome.h"

// A weight of 2 repeats the input, and a negative one takes it through a NOT.
typedef struct {
  int8_t weights[4];  // the three inputs, then the helper
  uint8_t k;
} Threshold;

typedef struct {
  Threshold helper, gate;
  TableCost cost;
} Recipe;

// Indexed by table. Found by search on the first call, from any thread.
const Recipe *recipes_get(void);
