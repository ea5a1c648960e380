// Samples, bit-sliced: a row of words for each feature, in which bit i belongs to sample i. The
// last two rows mark the samples for which a scored program must give true, and false. Padding is
// in neither, so it never counts. With two classes, those are the classes. With more, the class's
// binary digits come before them, and every sample is in the first: the program compares.
#pragma once

#include "chips/model/encoding.h"
#include "chips/score/op.h"

struct gg_chips_data {
  size_t samples;
  uint32_t features, classes;
  size_t stride;  // words in a row: whole tiles
  bool labelled;
  uint32_t *bits;
  Encoding *encoding;  // or NULL
  gg_chips_unseen *unseen;
  size_t unseen_count, unseen_capacity;
  size_t blank_rows;
};

static inline uint32_t *data_row(const gg_chips_data *data, size_t row) {
  return data->bits + row * data->stride;
}

// The rows that a scored program may read.
static inline uint32_t data_inputs(const gg_chips_data *data) {
  return data->features + label_rows(data->classes);
}

static inline size_t data_bytes(const gg_chips_data *data) {
  return (data_inputs(data) + 2) * data->stride * sizeof *data->bits;
}

static inline bool row_bit(const uint32_t *row, size_t sample) {
  return row[sample / 32] >> sample % 32 & 1;
}

static inline void row_set(uint32_t *row, size_t sample, bool value) {
  row[sample / 32] |= (uint32_t)value << sample % 32;
}

void data_set_label(gg_chips_data *data, size_t sample, uint32_t label);

// All bits clear. `name` starts the message if the size is refused.
gg_chips_data *data_blank(size_t samples, size_t features, uint32_t classes, bool labelled,
                          const char *name, gg_chips_error *error);
// The encoding of the options' chip or data, or NULL.
const Encoding *data_given_encoding(const gg_chips_data_options *options);

bool pla_recognise(Scanner in);
gg_chips_data *pla_parse(Scanner *in, bool labelled);
// Without a `given` encoding, one is chosen; unless `raw_features` is not 0, when that many columns
// must be bits already.
gg_chips_data *csv_to_data(const Scanner *in, const gg_chips_table_options *options,
                           const Encoding *given, uint32_t raw_features);
