// Samples, bit-sliced: a row of words for each feature, in which bit i belongs to sample i. Two
// more rows mark the samples of each class. Padding is in neither class, so it never counts.
#pragma once

#include "chips/model/encoding.h"
#include "chips/score/op.h"

struct gg_chips_data {
  size_t samples;
  uint32_t features;
  size_t stride;  // words in a row: whole tiles
  bool labelled;
  uint32_t *bits;      // the features, the positive samples, the negative samples
  Encoding *encoding;  // or NULL
};

static inline uint32_t *data_row(const gg_chips_data *data, size_t row) {
  return data->bits + row * data->stride;
}

static inline size_t data_bytes(const gg_chips_data *data) {
  return (data->features + 2) * data->stride * sizeof *data->bits;
}

static inline bool row_bit(const uint32_t *row, size_t sample) {
  return row[sample / 32] >> sample % 32 & 1;
}

static inline void row_set(uint32_t *row, size_t sample, bool value) {
  row[sample / 32] |= (uint32_t)value << sample % 32;
}

static inline void data_set_label(gg_chips_data *data, size_t sample, bool label) {
  row_set(data_row(data, data->features + !label), sample, true);
}

// All bits clear. `name` starts the message if the size is refused.
gg_chips_data *data_blank(size_t samples, size_t features, bool labelled, const char *name,
                          gg_chips_error *error);

bool pla_recognise(Scanner in);
gg_chips_data *pla_parse(Scanner *in, bool labelled);
// Without a `given` encoding, one is chosen; unless `raw_features` is not 0, when that many columns
// must be bits already.
gg_chips_data *csv_to_data(const Scanner *in, const gg_chips_data_options *options,
                           const Encoding *given, uint32_t raw_features);
