// A table's cells as values: whether a column is numbers or words, and which class a label is.
#pragma once

#include "chips/data/table.h"
#include "chips/model/encoding.h"

// Whether the column is meant as numbers. Fails if the file leaves its numbers ambiguous.
bool cells_are_numbers(const Table *table, uint32_t column, bool *numeric);
// Each returns a value for each sample, to release with free(). A missing one is NAN or NULL.
double *cells_as_numbers(const Table *table, uint32_t column);
const char **cells_as_words(const Table *table, uint32_t column);

typedef struct {
  const Table *table;
  uint32_t column;
  const char *advice;  // ends a message, if the column was a guess
} LabelColumn;

// Returns an encoding with the column's classes, in order of number or name, and no tests.
Encoding *labels_find_classes(const LabelColumn *label);
// Returns each sample's class, to release with free().
uint8_t *labels_read(const LabelColumn *label, const Encoding *encoding);
