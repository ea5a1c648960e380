#include "chips/data/cover.h"

#include <stdlib.h>

enum { MAX_MARKED = 1 << 28 };

bool cover_start(Cover *cover, uint32_t inputs, const Scanner *in) {
  *cover = (Cover){.inputs = inputs};
  if (inputs > COVER_MAX_INPUTS) {
    return FAIL(in->error,
                "%s: its .type implies the false samples, which are filled in only up to .i %d; "
                "list them, with .type fr",
                in->name, COVER_MAX_INPUTS);
  }
  cover->marks = chips_alloc((size_t)1 << inputs, 1, in->error);
  return cover->marks != NULL;
}

bool cover_add(Cover *cover, Cube cube, CoverMark mark, const Scanner *in) {
  cover->marked += (size_t)1 << __builtin_popcount(cube.free);
  if (cover->marked > MAX_MARKED) {
    return SCAN_FAIL(in, "the cubes hold more than %d points in all", MAX_MARKED);
  }
  uint32_t chosen = 0;  // runs through the subsets of the free inputs
  do {
    uint8_t marks = cover->marks[cube.ones | chosen] |= mark;
    if ((marks & COVER_TRUE) && (marks & COVER_FALSE)) {
      return SCAN_FAIL(in, "this row overlaps an earlier one of the other class");
    }
    chosen = (chosen - cube.free) & cube.free;
  } while (chosen);
  return true;
}

static bool is_sample(uint8_t marks, bool rest_is_false) {
  return marks ? !(marks & COVER_EITHER) : rest_is_false;
}

gg_chips_data *cover_to_data(const Cover *cover, bool rest_is_false, const Scanner *in) {
  size_t points = (size_t)1 << cover->inputs, samples = 0;
  for (size_t p = 0; p < points; p++) samples += is_sample(cover->marks[p], rest_is_false);
  gg_chips_data *data = data_blank(samples, cover->inputs, 2, true, in->name, in->error);
  for (size_t p = 0, s = 0; data && p < points; p++) {
    if (!is_sample(cover->marks[p], rest_is_false)) continue;
    for (uint32_t f = 0; f < cover->inputs; f++) {
      row_set(data_row(data, f), s, p >> (cover->inputs - 1 - f) & 1);
    }
    data_set_label(data, s++, cover->marks[p] == COVER_TRUE);
  }
  return data;
}

void cover_clear(Cover *cover) {
  free(cover->marks);
}
