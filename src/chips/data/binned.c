#include "chips/data/binned.h"

#include <string.h>

static bool continues(const FeatureTest *last, const FeatureTest *test) {
  return last->kind == test->kind && strcmp(last->column, test->column) == 0 &&
         (test->kind == TEST_IS || (test->kind == TEST_AT_LEAST && test->bound > last->bound));
}

uint32_t binned_columns(const gg_chips_data *data, BinnedColumn *columns) {
  const FeatureTest *tests = data->encoding ? data->encoding->tests : NULL;
  uint32_t count = 0;
  for (uint32_t f = 0; f < data->features; f++) {
    bool joins = tests && f > 0 && columns[count - 1].features < BINS - 1 &&
                 continues(&tests[f - 1], &tests[f]);
    if (!joins) columns[count++] = (BinnedColumn){f, 0, tests && tests[f].kind == TEST_IS};
    columns[count - 1].features++;
  }
  return count;
}

// A row is visited once, at the last feature that it passes.
void binned_codes(const gg_chips_data *data, BinnedColumn column, uint8_t *codes) {
  memset(codes, 0, data->samples);
  for (uint32_t i = 0; i < column.features; i++) {
    const uint32_t *row = data_row(data, column.first + i);
    for (size_t w = 0; w * 32 < data->samples; w++) {
      uint32_t ends = row[w] & ~(i + 1 < column.features ? row[w + data->stride] : 0);
      for (; ends; ends &= ends - 1) codes[w * 32 + __builtin_ctz(ends)] = i + 1;
    }
  }
}

static void swap(uint32_t *a, uint32_t *b) {
  uint32_t kept = *a;
  *a = *b;
  *b = kept;
}

void shuffle(uint32_t *items, uint32_t count, uint64_t *random) {
  for (uint32_t i = 0; i < count; i++) {
    items[i] = i;
    swap(&items[i], &items[random_below(random, i + 1)]);
  }
}

uint32_t data_shuffle(const gg_chips_data *data, uint64_t seed, uint32_t percent, uint32_t *order) {
  shuffle(order, data->samples, &seed);
  uint32_t owed[GG_CHIPS_MAX_CLASSES] = {0}, kept = 0;
  for (size_t i = 0; i < data->samples; i++) {
    uint32_t *share = &owed[gg_chips_data_class(data, order[i])];
    *share += percent;
    if (*share < 100) swap(&order[kept++], &order[i]);
    *share %= 100;
  }
  return kept;
}

gg_chips_data *data_select(const gg_chips_data *data, const uint32_t *order, size_t samples,
                           const uint32_t *features, uint32_t feature_count,
                           gg_chips_error *error) {
  gg_chips_data *part = data_blank(samples, feature_count, data->classes, true, "the data", error);
  for (uint32_t f = 0; part && f < feature_count; f++) {
    for (size_t s = 0; s < samples; s++)
      row_set(data_row(part, f), s, row_bit(data_row(data, features[f]), order ? order[s] : s));
  }
  for (size_t s = 0; part && s < samples; s++)
    data_set_label(part, s, gg_chips_data_class(data, order ? order[s] : s));
  return part;
}

bool data_is_bits(const gg_chips_data *data) {
  return !data->encoding || encoding_is_bits(data->encoding);
}
