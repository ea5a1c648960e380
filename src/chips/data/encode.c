// Applies an encoding's tests to columns of numbers and words.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "chips/data/columns.h"
#include "chips/names.h"

static void set_at_least(uint32_t *row, const double *numbers, size_t samples, double bound) {
  for (size_t first = 0; first < samples; first += 32) {
    uint32_t word = 0, count = MIN_OF(samples - first, 32);
    for (uint32_t i = 0; i < count; i++) word |= (uint32_t)(numbers[first + i] >= bound) << i;
    row[first / 32] = word;
  }
}

static bool note_unseen(gg_chips_data *data, const char *column, const char *example, size_t rows,
                        gg_chips_error *error) {
  if (!chips_reserve(&data->unseen, &data->unseen_capacity, data->unseen_count + 1,
                     sizeof *data->unseen, error)) {
    return false;
  }
  char *copy = strdup(example);
  if (copy) data->unseen[data->unseen_count++] = (gg_chips_unseen){column, copy, rows};
  return copy || FAIL(error, "out of memory");
}

// Turns each row's code into a place among the column's categories.
static bool match_categories(gg_chips_data *data, const EncodedColumn *wanted,
                             const NameIndex *known, Vocabulary *seen, gg_chips_error *error) {
  int *places = chips_alloc(seen->count, sizeof *places, error);
  if (!places) return false;
  size_t strangers = 0, rows = 0, commonest = 0;
  for (size_t i = 0; i < seen->count; i++) {
    places[i] = names_find(known, seen->words[i]);
    if (places[i] != NO_NAME) continue;
    if (!strangers++ || seen->rows[i] > seen->rows[commonest]) commonest = i;
    rows += seen->rows[i];
  }
  for (size_t s = 0; s < data->samples; s++) {
    if (seen->codes[s] != NO_NAME) seen->codes[s] = places[seen->codes[s]];
  }
  free(places);
  // ENCODING v1 names only one of a column's two categories.
  size_t allowed = wanted->category_count == 1;
  const char *name = data->encoding->tests[wanted->tests[0]].column;
  return strangers <= allowed || note_unseen(data, name, seen->words[commonest], rows, error);
}

static bool is_missing(const gg_chips_column *column, size_t sample) {
  return column->words ? !column->words[sample] : isnan(column->numbers[sample]);
}

static bool is_blank(const gg_chips_column *columns, size_t count, size_t sample) {
  while (count && is_missing(&columns[count - 1], sample)) count--;
  return count == 0;
}

static bool encode_column(gg_chips_data *data, const EncodedColumn *wanted,
                          const gg_chips_column *column, const char *charset,
                          gg_chips_error *error) {
  NameIndex known = {0};
  Vocabulary seen = {0};
  bool ok = !wanted->category_count ||
            (names_index(&known, wanted->categories, wanted->category_count, charset, error) &&
             vocabulary_of(&seen, column->words, data->samples, error) &&
             match_categories(data, wanted, &known, &seen, error));
  for (size_t i = 0; ok && i < wanted->test_count; i++) {
    const FeatureTest *test = &data->encoding->tests[wanted->tests[i]];
    uint32_t *row = data_row(data, wanted->tests[i]);
    if (test->kind == TEST_AT_LEAST) {
      set_at_least(row, column->numbers, data->samples, test->bound);
    } else if (test->kind == TEST_IS) {
      int place = names_find(&known, test->category);
      for (size_t s = 0; seen.codes && s < data->samples; s++)
        row_set(row, s, seen.codes[s] == place);
    } else {
      for (size_t s = 0; s < data->samples; s++) row_set(row, s, is_missing(column, s));
    }
  }
  names_clear(&known);
  vocabulary_clear(&seen);
  return ok;
}

// "Max" finds a column "max" unless that is needed as itself. The names come from one table, so
// the same pointer is the same column.
static bool check_distinct(const ColumnList *wanted, const gg_chips_column *columns,
                           const char *name, gg_chips_error *error) {
  for (size_t c = 0; c < wanted->count; c++) {
    bool exact = strcmp(wanted->columns[c].name, columns[c].name) == 0;
    for (size_t other = 0; !exact && other < wanted->count; other++) {
      if (other == c || columns[other].name != columns[c].name) continue;
      return FAIL(error, "%s: column '%s' cannot be both '%s' and '%s'", name, columns[c].name,
                  wanted->columns[c].name, wanted->columns[other].name);
    }
  }
  return true;
}

gg_chips_data *columns_encode(const Encoding *encoding, const ColumnList *wanted,
                              const gg_chips_column *columns, const uint8_t *labels, size_t samples,
                              const char *charset, const char *name, gg_chips_error *error) {
  if (!check_distinct(wanted, columns, name, error)) return NULL;
  gg_chips_data *data =
      data_blank(samples, encoding->count, encoding->class_count, labels != NULL, name, error);
  bool ok = data && encoding_copy(encoding, &data->encoding, error);
  for (size_t c = 0; ok && c < wanted->count; c++)
    ok = encode_column(data, &wanted->columns[c], &columns[c], charset, error);
  for (size_t s = 0; ok && s < samples; s++)
    data->blank_rows += is_blank(columns, wanted->count, s);
  for (size_t s = 0; ok && labels && s < samples; s++) data_set_label(data, s, labels[s]);
  if (ok) return data;
  gg_chips_data_free(data);
  return NULL;
}

static bool check_table(const gg_chips_table *table, gg_chips_error *error) {
  for (size_t c = 0; c < table->column_count; c++) {
    const gg_chips_column *column = &table->columns[c];
    if (!column->name || !column->numbers == !column->words)
      return FAIL(error, "column %zu needs a name, and either numbers or words", c + 1);
    for (size_t s = 0; column->numbers && s < table->samples; s++) {
      if (isinf(column->numbers[s])) return FAIL(error, "column '%s' has infinity", column->name);
    }
  }
  return true;
}

static bool pick_columns(const gg_chips_table *table, const ColumnList *wanted,
                         gg_chips_column *picked, gg_chips_error *error) {
  const char **names = chips_alloc(table->column_count, sizeof *names, error);
  for (size_t c = 0; names && c < table->column_count; c++) names[c] = table->columns[c].name;
  NameIndex index = {0};
  bool ok = names && names_index(&index, names, table->column_count, NULL, error);
  for (size_t c = 0; ok && c < table->column_count; c++) {
    ok = names_find_column(&index, names[c]) == (int)c ||
         FAIL(error, "two columns are named '%s'", names[c]);
  }
  for (size_t c = 0; ok && c < wanted->count; c++) {
    const EncodedColumn *column = &wanted->columns[c];
    int found = names_find_column(&index, column->name);
    ok = found != NO_NAME || FAIL(error, "no column is named '%s'", column->name);
    if (ok) picked[c] = table->columns[found];
    if (ok &&
        ((column->numeric && !picked[c].numbers) || (column->category_count && !picked[c].words))) {
      ok = FAIL(error, "column '%s' must have %s", column->name,
                picked[c].numbers ? "words" : "numbers");
    }
  }
  names_clear(&index);
  free((void *)names);
  return ok;
}

static bool choose_encoding(const gg_chips_table *table, const gg_chips_table_options *options,
                            Encoding **encoding, gg_chips_error *error) {
  if (table->class_count < 2 || table->class_count > GG_CHIPS_MAX_CLASSES || !table->classes)
    return FAIL(error, "a table has 2 to %d named classes", GG_CHIPS_MAX_CLASSES);
  *encoding = encoding_new(table->label ? table->label : "class", table->classes,
                           table->class_count, error);
  return *encoding && columns_choose_tests(table->columns, table->column_count, table->samples,
                                           options, *encoding, error);
}

gg_chips_data *gg_chips_data_from_table(const gg_chips_table *table,
                                        const gg_chips_table_options *options,
                                        gg_chips_error *error) {
  gg_chips_table_options chosen = options ? *options : (gg_chips_table_options){0};
  const Encoding *encoding = data_given_encoding(&chosen.data);
  bool given = chosen.data.for_chip || chosen.data.like;
  Encoding *made = NULL;
  bool ok = check_table(table, error) &&
            (given ? encoding || FAIL(error, "there is no encoding to turn columns into bits")
                   : choose_encoding(table, &chosen, &made, error));
  if (made) encoding = made;
  for (size_t s = 0; ok && table->labels && s < table->samples; s++) {
    ok = table->labels[s] < encoding->class_count ||
         FAIL(error, "row %zu is of class %u, which has no name", s + 1, table->labels[s]);
  }
  ColumnList wanted = {0};
  gg_chips_column *picked = NULL;
  gg_chips_data *data = NULL;
  if (ok && encoding_list_columns(encoding, &wanted, error) &&
      (picked = chips_alloc(wanted.count, sizeof *picked, error)) &&
      pick_columns(table, &wanted, picked, error)) {
    data = columns_encode(encoding, &wanted, picked, table->labels, table->samples, NULL,
                          "the table", error);
  }
  free(picked);
  column_list_clear(&wanted);
  encoding_free(made);
  return data;
}
