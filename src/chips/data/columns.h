// Chooses how a table's columns become bits, from the training rows alone.
#pragma once

#include "chips/data/table.h"
#include "chips/model/encoding.h"

// Adds the tests for one column, which may be none.
bool column_choose_tests(const Table *table, uint32_t column, uint32_t bins, Encoding *encoding);

// Reads a cell of a numeric column; a missing one is NAN.
bool column_number(const Table *table, size_t sample, uint32_t column, double *value);
