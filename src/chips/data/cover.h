// A function given as cubes, which are rows that leave some inputs free. Cubes may overlap, so they
// are marked in a truth table, and each point of that becomes at most one sample.
#pragma once

#include "chips/data/data.h"

enum { COVER_MAX_INPUTS = 20 };

// The first input is the highest bit.
typedef struct {
  uint32_t ones, free;
} Cube;

typedef enum { COVER_FALSE = 1, COVER_TRUE = 2, COVER_EITHER = 4 } CoverMark;

typedef struct {
  uint32_t inputs;
  size_t marked;   // points, counted once for each cube that holds them
  uint8_t *marks;  // for each point
} Cover;

// `in` is for messages. Call cover_clear whether or not cover_start succeeds.
bool cover_start(Cover *cover, uint32_t inputs, const Scanner *in);
bool cover_add(Cover *cover, Cube cube, CoverMark mark, const Scanner *in);
// Leaves out the points marked COVER_EITHER and, unless `rest_is_false`, those with no mark.
gg_chips_data *cover_to_data(const Cover *cover, bool rest_is_false, const Scanner *in);
void cover_clear(Cover *cover);
