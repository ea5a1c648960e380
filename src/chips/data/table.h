// A CSV file as a grid of trimmed cells, with what spreadsheets add taken away: a title above the
// header, empty rows and columns, and another separator or decimal mark.
#pragma once

#include "chips/data/number.h"
#include "chips/text.h"

typedef struct {
  size_t first_cell, line;
  uint32_t cells;
  uint32_t width;   // up to the last cell that is not empty
  uint32_t filled;  // cells that are not empty
  bool after_gap;   // an empty row came before it
} TableRow;

typedef struct {
  const char *name;
  uint32_t index;
} ColumnName;

typedef struct {
  Scanner place;  // for messages
  char *text;     // every cell, each ended by a NUL
  size_t *cell_offsets;
  TableRow *all_rows;
  size_t text_size, text_capacity, cell_count, cell_capacity, row_count, row_capacity;

  const TableRow *rows;  // the samples
  size_t samples, header_line;
  uint32_t columns;
  const char **names;  // "#1" and so on if the file has no header
  ColumnName *sorted_names;
  char *made_names;
  char separator;
  DecimalMark mark;
} Table;

typedef enum { HEADER_UNKNOWN, HEADER_PRESENT, HEADER_ABSENT } HeaderHint;

// Call table_clear whether or not this succeeds.
bool table_read(Table *table, const Scanner *in, HeaderHint hint);
void table_clear(Table *table);

const char *table_cell(const Table *table, size_t sample, uint32_t column);
// In either letter case. Returns -1 if there is none.
int table_find_column(const Table *table, const char *name);

bool table_number(const Table *table, const char *cell, double *value);
bool cell_is_missing(const char *cell);

#define TABLE_FAIL(table, at_line, ...)                                                            \
  SCAN_FAIL(                                                                                       \
      (&(Scanner){.name = (table)->place.name, .line = (at_line), .error = (table)->place.error}), \
      __VA_ARGS__)
