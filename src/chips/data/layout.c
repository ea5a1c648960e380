// Which rows of a split file are what. There are four rules:
//
// 1. The table starts at the first row that is as wide as most.
// 2. That row is a sample if it is all numbers, or if its last cell comes again below, as a label
//    does. It is the header if it has no value of its columns in it. Otherwise we ask.
// 3. Rows above a header are a title. Above a sample, they must be mostly empty.
// 4. R and pandas put row names first, under no name or a stock one. They are not data.
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "chips/data/table.h"

enum { MAX_NAME = 4096, MADE_NAME_SIZE = 12 };

// What R, readr and pandas call a column of row names that they were not told about.
static const char *const ROW_NAME_HEADINGS[] = {"rownames", "row.names", "rowname", "...1",
                                                "Unnamed: 0"};

static const TableRow *rows_end(const Table *table) {
  return table->all_rows + table->row_count;
}

static uint32_t count_numbers(const Table *table, const TableRow *row) {
  uint32_t numbers = 0;
  double value = 0;
  for (uint32_t c = 0; c < row->width; c++)
    numbers += table_number(table, row_cell(table, row, c), &value);
  return numbers;
}

static bool recurs(const Table *table, const TableRow *row, uint32_t column) {
  const char *cell = row_cell(table, row, column);
  while (*cell && ++row < rows_end(table)) {
    if (row->cells > column && strcasecmp(row_cell(table, row, column), cell) == 0) return true;
  }
  return false;
}

static bool is_numbered(const Table *table, const char *cell, size_t expected) {
  double value = 0;
  return table_number(table, cell, &value) && value == (double)expected;
}

// pandas names the columns 0, 1, 2 and so on if nobody else has.
static bool counts_across(const Table *table, const TableRow *row) {
  for (uint32_t c = 0; c < row->width; c++) {
    if (!is_numbered(table, row_cell(table, row, c), c)) return false;
  }
  return row->width > 2;
}

static bool is_sample(const Table *table, const TableRow *row) {
  return recurs(table, row, row->width - 1) ||
         (count_numbers(table, row) == row->width && !counts_across(table, row));
}

// With a number in it, a row whose word comes again below could as well be a sample.
static bool check_is_header(const Table *table, const TableRow *row) {
  double value = 0;
  uint32_t columns = count_numbers(table, row) ? row->width : 0;
  for (uint32_t c = 0; c < columns; c++) {
    const char *cell = row_cell(table, row, c);
    if (table_number(table, cell, &value) || !recurs(table, row, c)) continue;
    return TABLE_FAIL(table, row->line,
                      "this could be the header or a sample, since '%s' comes again below; pass "
                      "--header yes or --header no",
                      cell);
  }
  return true;
}

static bool is_slight(const Table *table, const TableRow *row, uint32_t width) {
  return 2 * row->filled <= width || *row_cell(table, row, 0) == '#';
}

// R's write.table gives the row names no heading, so its header is one cell short.
static bool heads_row_names(const Table *table, const TableRow *above, uint32_t width) {
  const TableRow *first = above + 1;
  if (above->cells + 1 != width || above->filled != above->cells || count_numbers(table, above) ||
      *row_cell(table, above, 0) == '#' || first->line != above->line + 1) {
    return false;
  }
  bool has_values = count_numbers(table, first) || is_sample(table, first);
  bool name_is_unique = !recurs(table, first, 0);
  // One word above two columns is more often a title.
  return has_values && name_is_unique &&
         (width > 2 || is_numbered(table, row_cell(table, first, 0), 1));
}

static bool first_column_is_row_names(const Table *table) {
  for (size_t i = 0; i < COUNT_OF(ROW_NAME_HEADINGS); i++) {
    if (strcasecmp(table->names[0], ROW_NAME_HEADINGS[i]) == 0) return true;
  }
  // read.csv calls them X, which may also be a coordinate.
  bool counts_down = strcmp(table->names[0], "X") == 0 && table->columns > 2;
  for (size_t s = 0; counts_down && s < table->samples; s++)
    counts_down = is_numbered(table, table_cell(table, s, 0), s + 1);
  return counts_down;
}

// `header` may be NULL, or lack the first column.
static bool name_columns(Table *table, const TableRow *header, const char *charset) {
  gg_chips_error *error = table->place.error;
  table->names = chips_alloc(table->columns, sizeof *table->names, error);
  table->made_names = chips_alloc(table->columns, MADE_NAME_SIZE, error);
  if (!table->names || !table->made_names) return false;
  uint32_t unnamed = header ? table->columns - header->width : 0;
  for (uint32_t c = 0; c < table->columns; c++) {
    char *made = table->made_names + c * MADE_NAME_SIZE;
    snprintf(made, MADE_NAME_SIZE, "#%u", c + 1);
    table->names[c] = !header ? made : c < unnamed ? "" : row_cell(table, header, c - unnamed);
    if (strlen(table->names[c]) <= MAX_NAME) continue;
    return TABLE_FAIL(table, table->header_line, "column %u has a name of over %d bytes", c + 1,
                      MAX_NAME);
  }
  if (!names_index(&table->index, table->names, table->columns, charset, error)) return false;
  for (uint32_t c = 0; c < table->columns; c++) {
    if (!*table->names[c] || names_find_column(&table->index, table->names[c]) == (int)c) continue;
    return TABLE_FAIL(table, table->header_line, "two columns are named '%s'", table->names[c]);
  }
  table->has_row_names = first_column_is_row_names(table);
  return true;
}

static bool check_rows(const Table *table) {
  if (!table->samples)
    return TABLE_FAIL(table, table->header_line, "there are no rows below the header");
  for (const TableRow *row = table->rows; row < table->rows + table->samples; row++) {
    if (row->cells >= table->columns && row->width <= table->columns) continue;
    return TABLE_FAIL(table, row->line, "ragged row: it has %u cells, but line %zu has %u",
                      row->cells < table->columns ? row->cells : row->width, table->header_line,
                      table->columns);
  }
  return true;
}

static DecimalMark find_decimal_mark(const Table *table, const TableRow *first) {
  DecimalMark found = MARK_UNKNOWN;
  for (size_t i = first->first_cell; found != MARK_POINT && i < table->cell_count; i++) {
    DecimalMark shown = number_mark_shown(table->text + table->cell_offsets[i]);
    if (shown != MARK_UNKNOWN) found = shown;
  }
  return found;
}

bool table_find_layout(Table *table, gg_chips_header header, const char *charset) {
  size_t votes = 0;
  uint32_t width = table_usual_width(table, &votes);
  const TableRow *first = table->all_rows;
  while (first->width < width) first++;
  table->mark = find_decimal_mark(table, first);
  bool row_names = header != GG_CHIPS_HEADER_NO && first > table->all_rows &&
                   heads_row_names(table, first - 1, width);
  if (!row_names && (count_numbers(table, first) || is_sample(table, first))) {
    for (first = table->all_rows; first->width < width && is_slight(table, first, width);) first++;
  }
  const TableRow *names = row_names ? first - 1 : first;
  if (header == GG_CHIPS_HEADER_NO) names = NULL;
  if (header == GG_CHIPS_HEADER_AUTO && !row_names) {
    if (is_sample(table, first)) names = NULL;
    if (names && !check_is_header(table, names)) return false;
  }
  table->rows = names ? names + 1 : first;
  table->samples = rows_end(table) - table->rows;
  table->columns = row_names ? width : names ? names->width : MAX_OF(first->width, width);
  table->header_line = first->line;
  return check_rows(table) && name_columns(table, names, charset);
}
