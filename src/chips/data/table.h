// A CSV file as a grid of trimmed cells. table.c has libcsv split it, and layout.c says which rows
// are a title, the header and the samples.
#pragma once

#include "chips/data/number.h"
#include "chips/names.h"
#include "chips/text.h"

typedef struct {
  size_t first_cell, line;
  uint32_t cells;
  uint32_t width;   // up to the last cell that is not empty
  uint32_t filled;  // cells that are not empty
} TableRow;

typedef struct {
  Scanner place;  // for messages
  char *text;     // every cell, each ended by a NUL
  size_t *cell_offsets;
  TableRow *all_rows;  // but for the empty ones
  size_t text_size, text_capacity, cell_count, cell_capacity, row_count, row_capacity;
  char separator;

  const TableRow *rows;  // the samples
  size_t samples, header_line;
  uint32_t columns;
  const char **names;  // "#1" and so on if the file has no header
  bool has_row_names;  // in the first column, under a stock name
  NameIndex index;
  char *made_names;
  DecimalMark mark;
} Table;

// Call table_clear whether or not this succeeds. A `separator` of 0 is found from the file.
bool table_split(Table *table, const Scanner *in, char separator);
bool table_find_layout(Table *table, gg_chips_header header, const char *charset);
void table_clear(Table *table);

// The commonest width above 1 among the first rows, and how many have it.
uint32_t table_usual_width(const Table *table, size_t *votes);

static inline const char *row_cell(const Table *table, const TableRow *row, uint32_t column) {
  return table->text + table->cell_offsets[row->first_cell + column];
}

static inline const char *table_cell(const Table *table, size_t sample, uint32_t column) {
  return row_cell(table, &table->rows[sample], column);
}

static inline bool table_number(const Table *table, const char *cell, double *value) {
  return number_read(cell, table->mark, value);
}

extern const char *const MISSING_WORDS[];  // ends with NULL

#define TABLE_FAIL(table, at_line, ...)                                                            \
  SCAN_FAIL(                                                                                       \
      (&(Scanner){.name = (table)->place.name, .line = (at_line), .error = (table)->place.error}), \
      __VA_ARGS__)
