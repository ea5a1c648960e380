// A column's range is cut where that most lowers the Gini impurity, again and again.
#include <stdlib.h>

#include "chips/data/binned.h"
#include "chips/fit/fit.h"

enum { MOST_CUTS = 7 };

// How many samples, and how many true ones, have a code below each bin.
typedef struct {
  double all[BINS + 1], positive[BINS + 1];
} Running;

static double purity(const Running *running, uint32_t first, uint32_t end) {
  double all = running->all[end] - running->all[first];
  double positive = running->positive[end] - running->positive[first];
  return all > 0 ? positive * positive / all : 0;
}

// cuts[bin] says that a range starts there. Returns 0 if no cut helps.
static uint32_t best_cut(const Running *running, const bool *cuts, uint32_t bins) {
  uint32_t best = 0;
  double most = 1e-9;
  for (uint32_t first = 0, end = 1; first < bins; first = end++) {
    while (end < bins && !cuts[end]) end++;
    for (uint32_t cut = first + 1; cut < end; cut++) {
      double gain =
          purity(running, first, cut) + purity(running, cut, end) - purity(running, first, end);
      if (gain > most) best = cut;
      most = MAX_OF(most, gain);
    }
  }
  return best;
}

static void choose_cuts(const gg_chips_data *data, const uint8_t *codes, const uint32_t *samples,
                        size_t count, uint32_t bins, bool *cuts) {
  Running running = {0};
  for (size_t i = 0; i < count; i++) {
    running.all[codes[samples[i]] + 1]++;
    running.positive[codes[samples[i]] + 1] += gg_chips_data_label(data, samples[i]);
  }
  for (uint32_t bin = 1; bin <= bins; bin++) {
    running.all[bin] += running.all[bin - 1];
    running.positive[bin] += running.positive[bin - 1];
  }
  for (int made = 0; made < MOST_CUTS; made++) {
    uint32_t cut = best_cut(&running, cuts, bins);
    // A column that says nothing alone may say something with another.
    cuts[cut || made ? cut : bins / 2] = true;
  }
}

uint32_t choose_thresholds(const gg_chips_data *data, const uint32_t *samples, size_t count,
                           uint32_t *features, gg_chips_error *error) {
  BinnedColumn *columns = chips_alloc(data->features, sizeof *columns, error);
  uint8_t *codes = chips_alloc(data->samples, 1, error);
  uint32_t column_count = columns && codes ? binned_columns(data, columns) : 0, chosen = 0;
  for (uint32_t c = 0; c < column_count; c++) {
    bool cuts[BINS] = {0}, all = columns[c].categorical || columns[c].features <= MOST_CUTS;
    if (!all) {
      binned_codes(data, columns[c], codes);
      choose_cuts(data, codes, samples, count, columns[c].features + 1, cuts);
    }
    for (uint32_t i = 0; i < columns[c].features; i++) {
      if (all || cuts[i + 1]) features[chosen++] = columns[c].first + i;
    }
  }
  free(columns);
  free(codes);
  return chosen;
}
