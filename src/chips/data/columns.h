// From columns of numbers and words to bits: columns.c chooses the tests, and encode.c applies
// them. Neither knows whether the columns came from a file or from a program.
#pragma once

#include "chips/data/data.h"

// Adds the tests for every column, from the training rows alone. `options` gives the kind of cuts.
bool columns_choose_tests(const gg_chips_column *columns, size_t count, size_t samples,
                          const gg_chips_table_options *options, Encoding *encoding,
                          gg_chips_error *error);

// Copies the encoding. columns[i] has the values for `wanted->columns[i]`, and `labels` may be
// NULL. `name` starts a message.
gg_chips_data *columns_encode(const Encoding *encoding, const ColumnList *wanted,
                              const gg_chips_column *columns, const uint8_t *labels, size_t samples,
                              const char *charset, const char *name, gg_chips_error *error);
