#include "chips/data/table.h"

#include <csv.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { SAMPLE_ROWS = 64, MAX_COLUMNS = 1 << 16, MAX_NAME = 4096, MADE_NAME_SIZE = 12 };

static const char SEPARATORS[] = ",;\t|";
static const char *const MISSING_WORDS[] = {"",      "?",      "NA",      "N/A",     "NaN",
                                            "null",  "#N/A",   "#DIV/0!", "#VALUE!", "#NUM!",
                                            "#REF!", "#NAME?", "#NULL!"};

typedef struct {
  Table *table;
  TableRow row;
  bool failed;
} Splitter;

static void on_cell(void *bytes, size_t size, void *context) {
  Splitter *splitter = context;
  Table *table = splitter->table;
  const char *cell = bytes ? bytes : "";
  while (size && isspace((unsigned char)cell[size - 1])) size--;
  for (; size && isspace((unsigned char)*cell); size--) cell++;
  splitter->failed = splitter->failed ||
                     !chips_reserve(&table->text, &table->text_capacity,
                                    table->text_size + size + 1, 1, table->place.error) ||
                     !chips_reserve(&table->cell_offsets, &table->cell_capacity,
                                    table->cell_count + 1, sizeof(size_t), table->place.error) ||
                     (splitter->row.cells == MAX_COLUMNS &&
                      !TABLE_FAIL(table, splitter->row.line, "more than %d columns", MAX_COLUMNS));
  if (splitter->failed) return;
  table->cell_offsets[table->cell_count++] = table->text_size;
  *(char *)mempcpy(table->text + table->text_size, cell, size) = '\0';
  table->text_size += size + 1;
  splitter->row.cells++;
  splitter->row.filled += size > 0;
  if (size) splitter->row.width = splitter->row.cells;
}

static void on_row_end(int terminator, void *context) {
  (void)terminator;
  Splitter *splitter = context;
  Table *table = splitter->table;
  bool empty = splitter->row.filled == 0;
  splitter->failed = splitter->failed ||
                     !chips_reserve(&table->all_rows, &table->row_capacity, table->row_count + 1,
                                    sizeof(TableRow), table->place.error);
  if (!empty && !splitter->failed) table->all_rows[table->row_count++] = splitter->row;
  splitter->row = (TableRow){.first_cell = table->cell_count, .after_gap = empty};
}

static int is_space(unsigned char c) {
  return c == ' ';
}

// A line at a time, so that each row knows where it starts.
static bool split(Table *table, Scanner in, char separator, size_t most_rows) {
  table->text_size = table->cell_count = table->row_count = 0;
  Splitter splitter = {.table = table};
  struct csv_parser parser;
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
  csv_set_delim(&parser, separator);
  csv_set_space_func(&parser, is_space);
  csv_set_blk_size(&parser, 1 << 16);
  bool ok = true;
  while (ok && !splitter.failed && table->row_count < most_rows && scan_raw_line(&in)) {
    if (!splitter.row.line) splitter.row.line = in.line;
    size_t size = in.line_end - in.at;
    ok = csv_parse(&parser, in.at, size, on_cell, on_row_end, &splitter) == size &&
         csv_parse(&parser, "\n", 1, on_cell, on_row_end, &splitter) == 1;
  }
  ok = ok && csv_fini(&parser, on_cell, on_row_end, &splitter) == 0;
  csv_free(&parser);
  if (splitter.failed) return false;
  return ok ||
         TABLE_FAIL(table, splitter.row.line, "a double quote is out of place or never closed");
}

// The commonest width above 1 among the first rows, and how many have it.
static uint32_t usual_width(const Table *table, size_t *votes) {
  size_t rows = MIN_OF(table->row_count, SAMPLE_ROWS);
  uint32_t usual = 1;
  *votes = 0;
  for (size_t i = 0; i < rows; i++) {
    uint32_t width = table->all_rows[i].width;
    size_t same = 0;
    for (size_t j = 0; j < rows; j++) same += table->all_rows[j].width == width;
    if (width < 2 || same < *votes || (same == *votes && width < usual)) continue;
    *votes = same;
    usual = width;
  }
  return usual;
}

// Excel names it on a first line of "sep=;". Otherwise it is the one that makes the rows most
// alike.
static char find_separator(Table *table, Scanner *in) {
  Scanner first = *in;
  if (scan_raw_line(&first) && first.line_end - first.at == 5 &&
      !strncasecmp(first.at, "sep=", 4)) {
    *in = first;
    return first.at[4];
  }
  char best = ',';
  size_t best_score = 0, votes = 0;
  for (const char *separator = SEPARATORS; *separator; separator++) {
    split(table, *in, *separator, SAMPLE_ROWS);
    size_t score = usual_width(table, &votes);
    score += votes * MAX_COLUMNS;
    if (score > best_score) best = *separator;
    best_score = MAX_OF(score, best_score);
  }
  return best;
}

static const char *row_cell(const Table *table, const TableRow *row, uint32_t column) {
  return table->text + table->cell_offsets[row->first_cell + column];
}

const char *table_cell(const Table *table, size_t sample, uint32_t column) {
  return row_cell(table, &table->rows[sample], column);
}

static uint32_t count_numbers(const Table *table, const TableRow *row) {
  uint32_t numbers = 0;
  double value = 0;
  for (uint32_t c = 0; c < row->width; c++)
    numbers += table_number(table, row_cell(table, row, c), &value);
  return numbers;
}

// As a label does, and a column's name doesn't.
static bool last_cell_recurs(const Table *table, const TableRow *row) {
  uint32_t last = row->width - 1;
  const char *cell = row_cell(table, row, last);
  for (row++; row < table->all_rows + table->row_count; row++) {
    if (row->cells > last && strcasecmp(row_cell(table, row, last), cell) == 0) return true;
  }
  return false;
}

// A title is narrower than the table, and either mostly empty, a comment, set apart, or above a
// row of names.
static size_t count_title_rows(const Table *table) {
  size_t votes = 0, titles = 0;
  uint32_t width = usual_width(table, &votes);
  for (size_t i = 0; i + 1 < table->row_count && table->all_rows[i].width < width; i++) {
    const TableRow *row = &table->all_rows[i], *next = row + 1;
    bool slight = 2 * row->filled <= width || *row_cell(table, row, 0) == '#';
    bool above_names =
        next->width == width && !count_numbers(table, next) && !last_cell_recurs(table, next);
    if (next->after_gap || above_names || (slight && titles == i)) titles = i + 1;
  }
  return titles;
}

// pandas names the columns 0, 1, 2 and so on if nobody else has.
static bool counts_up(const Table *table, const TableRow *row) {
  double value = 0;
  for (uint32_t c = 0; c < row->width; c++) {
    if (!table_number(table, row_cell(table, row, c), &value) || value != c) return false;
  }
  return row->width > 2;
}

static bool is_sample(const Table *table, const TableRow *row) {
  return last_cell_recurs(table, row) ||
         (count_numbers(table, row) == row->width && !counts_up(table, row));
}

static int compare_names(const void *a, const void *b) {
  return strcasecmp(((const ColumnName *)a)->name, ((const ColumnName *)b)->name);
}

static bool name_columns(Table *table, bool has_header) {
  gg_chips_error *error = table->place.error;
  table->names = chips_alloc(table->columns, sizeof *table->names, error);
  table->sorted_names = chips_alloc(table->columns, sizeof *table->sorted_names, error);
  table->made_names = chips_alloc(table->columns, MADE_NAME_SIZE, error);
  if (!table->names || !table->sorted_names || !table->made_names) return false;
  for (uint32_t c = 0; c < table->columns; c++) {
    char *made = table->made_names + c * MADE_NAME_SIZE;
    snprintf(made, MADE_NAME_SIZE, "#%u", c + 1);
    table->names[c] = has_header ? table_cell(table, 0, c) : made;
    table->sorted_names[c] = (ColumnName){table->names[c], c};
    if (strlen(table->names[c]) <= MAX_NAME) continue;
    return TABLE_FAIL(table, table->header_line, "column %u has a name of over %d bytes", c + 1,
                      MAX_NAME);
  }
  qsort(table->sorted_names, table->columns, sizeof(ColumnName), compare_names);
  for (const ColumnName *c = table->sorted_names + 1; c < table->sorted_names + table->columns;
       c++) {
    if (!*c->name || compare_names(c - 1, c) != 0) continue;
    return TABLE_FAIL(table, table->header_line, "two columns are named '%s'", c->name);
  }
  table->rows += has_header;
  table->samples -= has_header;
  return true;
}

int table_find_column(const Table *table, const char *name) {
  const ColumnName *found = bsearch(&(ColumnName){name, 0}, table->sorted_names, table->columns,
                                    sizeof(ColumnName), compare_names);
  return found ? (int)found->index : -1;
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

static DecimalMark find_decimal_mark(const Table *table) {
  DecimalMark found = MARK_UNKNOWN;
  for (size_t i = table->rows->first_cell; found != MARK_POINT && i < table->cell_count; i++) {
    DecimalMark shown = number_mark_shown(table->text + table->cell_offsets[i]);
    if (shown != MARK_UNKNOWN) found = shown;
  }
  return found;
}

bool table_number(const Table *table, const char *cell, double *value) {
  return number_read(cell, table->mark, value);
}

bool cell_is_missing(const char *cell) {
  for (size_t i = 0; !isdigit((unsigned char)*cell) && i < COUNT_OF(MISSING_WORDS); i++) {
    if (strcasecmp(cell, MISSING_WORDS[i]) == 0) return true;
  }
  return false;
}

bool table_read(Table *table, const Scanner *in, HeaderHint hint) {
  *table = (Table){.place = *in};
  Scanner body = *in;
  table->separator = find_separator(table, &body);
  if (!split(table, body, table->separator, SIZE_MAX)) return false;
  if (!table->row_count) return FAIL(in->error, "%s: the file is empty", in->name);
  size_t titles = count_title_rows(table);
  table->rows = table->all_rows + titles;
  table->samples = table->row_count - titles;
  table->columns = table->rows->width;
  table->header_line = table->rows->line;
  table->mark = find_decimal_mark(table);
  bool has_header =
      hint == HEADER_UNKNOWN ? !is_sample(table, table->rows) : hint == HEADER_PRESENT;
  return name_columns(table, has_header) && check_rows(table);
}

void table_clear(Table *table) {
  free(table->text);
  free(table->cell_offsets);
  free(table->all_rows);
  free(table->names);
  free(table->sorted_names);
  free(table->made_names);
}
