// A numeric column gets a ">=" test at each of its quantiles, so that one bit is one cut. A
// categorical one gets a bit for each common category, or a single bit if it has only two.
#include "chips/data/columns.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
  MAX_CATEGORIES = 64,
  MAX_MIXED_CATEGORIES =
      16,  // "2", "3", "4", "more" is categorical; many numbers and a typo is not
};

bool column_number(const Table *table, size_t sample, uint32_t column, double *value) {
  const char *cell = table_cell(table, sample, column);
  if (table_number(table, cell, value)) return true;
  *value = NAN;
  if (cell_is_missing(cell)) return true;
  bool ambiguous = table->mark == MARK_UNKNOWN && number_read(cell, MARK_POINT, value);
  return TABLE_FAIL(table, table->rows[sample].line, "column '%s' is numeric, but '%s' is %s",
                    table->names[column], cell,
                    ambiguous                   ? "ambiguous; save it without thousands separators"
                    : table->mark == MARK_COMMA ? "not a number such as 1234,5"
                                                : "not a number such as 1234.5");
}

static int compare_numbers(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

static bool add_cuts(const char *name, const double *sorted, size_t count, uint32_t bins,
                     Encoding *encoding, gg_chips_error *error) {
  size_t distinct = 1;
  for (size_t i = 1; i < count; i++) distinct += sorted[i] != sorted[i - 1];
  // A column of bits keeps its place even if it is constant here.
  if (distinct == 1 && (*sorted == 0 || *sorted == 1)) {
    return encoding_add(encoding, TEST_AT_LEAST, name, NULL, 1, error);
  }
  size_t last_bin = 0;
  for (size_t i = 1; i < count; i++) {
    size_t bin = i * bins / count;
    if (sorted[i] == sorted[i - 1] || (distinct > bins && bin == last_bin)) continue;
    last_bin = bin;
    if (!encoding_add(encoding, TEST_AT_LEAST, name, NULL, sorted[i], error)) return false;
  }
  // Nearly every row has the largest value, so every change of value fell in the first bin.
  if (distinct <= bins || last_bin > 0) return true;
  return encoding_add(encoding, TEST_AT_LEAST, name, NULL, sorted[count - 1], error);
}

static bool choose_cuts(const Table *table, uint32_t column, uint32_t bins, Encoding *encoding) {
  gg_chips_error *error = table->place.error;
  double *values = chips_alloc(table->samples, sizeof *values, error);
  size_t count = 0;
  bool ok = values != NULL;
  for (size_t s = 0; ok && s < table->samples; s++) {
    ok = column_number(table, s, column, &values[count]);
    count += !isnan(values[count]);
  }
  if (ok) qsort(values, count, sizeof *values, compare_numbers);
  ok = ok && add_cuts(table->names[column], values, count, bins, encoding, error);
  free(values);
  return ok;
}

typedef struct {
  const char *name;
  size_t rows;
} Category;

static int compare_by_name(const void *a, const void *b) {
  return strcasecmp(((const Category *)a)->name, ((const Category *)b)->name);
}

static int compare_by_rows(const void *a, const void *b) {
  size_t x = ((const Category *)a)->rows, y = ((const Category *)b)->rows;
  return x != y ? (x < y) - (x > y) : compare_by_name(a, b);
}

// Leaves the distinct values at the front, in order of name, and returns how many.
static size_t count_categories(const Table *table, uint32_t column, Category *categories) {
  size_t count = 0, distinct = 0;
  for (size_t s = 0; s < table->samples; s++) {
    const char *cell = table_cell(table, s, column);
    if (!cell_is_missing(cell)) categories[count++] = (Category){cell, 1};
  }
  qsort(categories, count, sizeof *categories, compare_by_name);
  for (size_t i = 0; i < count; i++) {
    if (distinct && compare_by_name(&categories[distinct - 1], &categories[i]) == 0) {
      categories[distinct - 1].rows++;
    } else {
      categories[distinct++] = categories[i];
    }
  }
  return distinct;
}

static bool add_categories(const char *name, Category *categories, size_t count, Encoding *encoding,
                           gg_chips_error *error) {
  size_t first = count <= 2;
  if (count > MAX_CATEGORIES) {
    qsort(categories, count, sizeof *categories, compare_by_rows);
    // Values that come only once, such as names, can only be memorised.
    for (count = MAX_CATEGORIES; count && categories[count - 1].rows == 1;) count--;
  }
  for (size_t i = first; i < count; i++) {
    if (!encoding_add(encoding, TEST_IS, name, categories[i].name, 0, error)) return false;
  }
  return true;
}

// A number, but not by this file's decimal mark.
static bool is_foreign_number(const char *cell) {
  double value = 0;
  return number_read(cell, MARK_POINT, &value) || number_read(cell, MARK_COMMA, &value);
}

typedef struct {
  size_t numbers, foreign, words, missing;
  size_t fractions;  // among the numbers
} Census;

static Census take_census(const Table *table, uint32_t column) {
  Census census = {0};
  for (size_t s = 0; s < table->samples; s++) {
    const char *cell = table_cell(table, s, column);
    double value = 0;
    bool is_number = table_number(table, cell, &value);
    census.fractions += is_number && value != floor(value);
    (*(is_number                 ? &census.numbers
       : cell_is_missing(cell)   ? &census.missing
       : is_foreign_number(cell) ? &census.foreign
                                 : &census.words))++;
  }
  return census;
}

static bool choose_for_text(const Table *table, uint32_t column, uint32_t bins, Census census,
                            Encoding *encoding) {
  Category *categories = chips_alloc(table->samples, sizeof *categories, table->place.error);
  if (!categories) return false;
  size_t count = count_categories(table, column, categories);
  bool meant_as_numbers = census.numbers + census.foreign > census.words &&
                          (census.foreign || census.fractions || count > MAX_MIXED_CATEGORIES);
  bool ok =
      meant_as_numbers  // which fails, and names the cell
          ? choose_cuts(table, column, bins, encoding)
          : add_categories(table->names[column], categories, count, encoding, table->place.error);
  free(categories);
  return ok;
}

// Where cells are set apart by semicolons, a point may group thousands. That changes the order of
// a column only if it also has numbers without one, as in 987 and 1.234.
static bool check_points(const Table *table, uint32_t column) {
  if (table->separator != ';' || table->mark != MARK_UNKNOWN) return true;
  size_t pointed = SIZE_MAX, plain = 0;
  for (size_t s = table->samples; s-- > 0;) {
    const char *cell = table_cell(table, s, column);
    if (strchr(cell, '.')) {
      pointed = s;
    } else {
      plain += !cell_is_missing(cell);
    }
  }
  return pointed == SIZE_MAX || !plain ||
         TABLE_FAIL(table, table->rows[pointed].line,
                    "column '%s' is numeric, but '%s' is ambiguous; save it without thousands "
                    "separators, or with commas between cells",
                    table->names[column], table_cell(table, pointed, column));
}

bool column_choose_tests(const Table *table, uint32_t column, uint32_t bins, Encoding *encoding) {
  Census census = take_census(table, column);
  if (census.missing == table->samples) return true;
  bool ok = census.foreign + census.words
                ? choose_for_text(table, column, bins, census, encoding)
                : check_points(table, column) && choose_cuts(table, column, bins, encoding);
  return ok && (!census.missing || encoding_add(encoding, TEST_MISSING, table->names[column], NULL,
                                                0, table->place.error));
}
