#include "chips/data/table.h"

#include <csv.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { SAMPLE_ROWS = 64, MAX_COLUMNS = 1 << 16 };

static const char SEPARATORS[] = ",;\t|";
const char *const MISSING_WORDS[] = {"",      "?",      "NA",      "N/A",     "NaN",
                                     "null",  "#N/A",   "#DIV/0!", "#VALUE!", "#NUM!",
                                     "#REF!", "#NAME?", "#NULL!",  NULL};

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
  splitter->row = (TableRow){.first_cell = table->cell_count};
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

uint32_t table_usual_width(const Table *table, size_t *votes) {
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

// Excel names it on a first line of "sep=;".
static void take_stated_separator(Scanner *in, char *separator) {
  Scanner first = *in;
  if (scan_raw_line(&first) && first.line_end - first.at == 5 &&
      !strncasecmp(first.at, "sep=", 4)) {
    *in = first;
    if (!*separator) *separator = first.at[4];
  }
}

// The one that gives the most rows the same width, and then the most columns.
static bool find_separator(Table *table, Scanner in) {
  size_t best = 0, votes = 0;
  char rival = 0;
  table->separator = ',';
  for (const char *separator = SEPARATORS; *separator; separator++) {
    split(table, in, *separator, SAMPLE_ROWS);
    size_t score = table_usual_width(table, &votes);
    score += votes * MAX_COLUMNS;
    if (!votes || score < best) continue;
    rival = score == best ? table->separator : '\0';
    table->separator = *separator;
    best = score;
  }
  return !rival ||
         FAIL(in.error,
              "%s: either '%c' or %s could be what separates its cells; pass "
              "--separator",
              in.name, rival,
              table->separator == '\t' ? "a tab" : (char[]){'\'', table->separator, '\'', 0});
}

bool gg_chips_word_is_missing(const char *word) {
  for (size_t i = 0; !isdigit((unsigned char)*word) && MISSING_WORDS[i]; i++) {
    if (strcasecmp(word, MISSING_WORDS[i]) == 0) return true;
  }
  return false;
}

bool table_split(Table *table, const Scanner *in, char separator) {
  *table = (Table){.place = *in, .separator = separator};
  Scanner body = *in;
  take_stated_separator(&body, &table->separator);
  return (table->separator || find_separator(table, body)) &&
         split(table, body, table->separator, SIZE_MAX) &&
         (table->row_count || FAIL(in->error, "%s: the file is empty", in->name));
}

void table_clear(Table *table) {
  free(table->text);
  free(table->cell_offsets);
  free(table->all_rows);
  free((void *)table->names);
  free(table->made_names);
  names_clear(&table->index);
}
