// Samples as a byte for each row of each column, which is how thresholds are weighed.
#pragma once

#include "chips/data/data.h"
#include "chips/rules/rule.h"

// Groups the features: rising cuts of one column, or its categories. `columns` has room for one
// for each feature. Returns how many there are.
uint32_t binned_columns(const gg_chips_data *data, BinnedColumn *columns);
// Writes a code for each sample.
void binned_codes(const gg_chips_data *data, BinnedColumn column, uint8_t *codes);

// Puts the samples in an order drawn from the seed, with the held-out ones last: `percent` of each
// class. Returns how many come before those.
uint32_t data_shuffle(const gg_chips_data *data, uint64_t seed, uint32_t percent, uint32_t *order);
void shuffle(uint32_t *items, uint32_t count, uint64_t *random);

// The given samples (NULL for the first `samples`) and features, with no encoding.
gg_chips_data *data_select(const gg_chips_data *data, const uint32_t *order, size_t samples,
                           const uint32_t *features, uint32_t feature_count, gg_chips_error *error);
// Whether each feature is a whole column of 0s and 1s.
bool data_is_bits(const gg_chips_data *data);
