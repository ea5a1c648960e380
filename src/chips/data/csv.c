// Turns a table into samples: finds the label column and its two classes, takes or chooses an
// encoding, and applies it.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "chips/data/columns.h"
#include "chips/data/data.h"

enum { DEFAULT_BINS = 16, NO_COLUMN = -1 };

static const char *const LABEL_NAMES[] = {"label", "class", "target"};

typedef struct {
  const Table *table;
  const gg_chips_data_options *options;
  int label;           // the column, or NO_COLUMN
  const char *advice;  // ends a message about the label, if its column was a guess
} Source;

static bool require_column(const Table *table, const char *name, const char *role, int *column) {
  *column = table_find_column(table, name);
  return *column != NO_COLUMN ||
         TABLE_FAIL(table, table->header_line, "missing %s: no column is named '%s'", role, name);
}

static bool find_label(Source *source, const Encoding *encoding, uint32_t raw_features) {
  const Table *table = source->table;
  const char *name = source->options->label ? source->options->label
                     : encoding             ? encoding->label
                                            : NULL;
  bool needed = !source->options->unlabelled;
  if (name) return (!needed && encoding) || require_column(table, name, "label", &source->label);
  for (size_t i = 0; source->label == NO_COLUMN && i < COUNT_OF(LABEL_NAMES); i++) {
    source->label = table_find_column(table, LABEL_NAMES[i]);
  }
  if (source->label != NO_COLUMN) return true;
  if (table->columns == 1 && needed) {
    return TABLE_FAIL(table, table->header_line,
                      "missing label: there is only one column; put commas, semicolons, tabs or "
                      "bars between cells");
  }
  if (table->columns != raw_features) source->label = (int)table->columns - 1;
  source->advice = " (that is the last column; --label names another)";
  return source->label != NO_COLUMN || !needed ||
         TABLE_FAIL(table, table->header_line,
                    "missing label: all %u columns are needed as features", table->columns);
}

static bool class_number(const Table *table, const char *text, double *value) {
  if (chips_parse_number(text, value) || table_number(table, text, value)) return true;
  *value = strcasecmp(text, "yes") == 0;
  return *value != 0 || strcasecmp(text, "no") == 0;
}

static int compare_classes(const Table *table, const char *a, const char *b) {
  int order = strcasecmp(a, b);
  double x = 0, y = 0;
  return order && class_number(table, a, &x) && class_number(table, b, &y) ? (x > y) - (x < y)
                                                                           : order;
}

static bool read_label(const Source *source, size_t sample, const char **label) {
  const Table *table = source->table;
  *label = table_cell(table, sample, source->label);
  return !cell_is_missing(*label) ||
         TABLE_FAIL(table, table->rows[sample].line, "missing label in column '%s'%s",
                    table->names[source->label], source->advice);
}

static bool fail_third_class(const Source *source, size_t sample, const char *const *classes) {
  const Table *table = source->table;
  return TABLE_FAIL(
      table, table->rows[sample].line,
      "more than two classes in the label column '%s': '%s' is neither '%s' nor '%s'%s",
      table->names[source->label], table_cell(table, sample, source->label), classes[0], classes[1],
      source->advice);
}

// The later of the two, by number or by name, is the true class: 1, true, yes.
static bool find_classes(const Source *source, const char **classes) {
  const Table *table = source->table;
  const char *first = NULL, *second = NULL, *label = NULL;
  if (!read_label(source, 0, &first)) return false;
  for (size_t s = 1; !second && s < table->samples; s++) {
    if (!read_label(source, s, &label)) return false;
    if (compare_classes(table, label, first) != 0) second = label;
  }
  if (!second && compare_classes(table, first, "0") == 0) second = "1";
  if (!second && compare_classes(table, first, "1") == 0) second = "0";
  if (!second) {
    return TABLE_FAIL(table, table->header_line, "the label column '%s' has only one class, '%s'%s",
                      table->names[source->label], first, source->advice);
  }
  bool swapped = compare_classes(table, first, second) > 0;
  classes[swapped] = first;
  classes[!swapped] = second;
  return true;
}

static bool store_labels(const Source *source, const char *const *classes, gg_chips_data *data) {
  for (size_t s = 0; s < data->samples; s++) {
    const char *label = NULL;
    if (!read_label(source, s, &label)) return false;
    bool positive = compare_classes(source->table, label, classes[1]) == 0;
    if (!positive && compare_classes(source->table, label, classes[0]) != 0) {
      return fail_third_class(source, s, classes);
    }
    data_set_label(data, s, positive);
  }
  return true;
}

// Leaves out the label, the ignored columns, and any with no name, such as an index from pandas.
static bool *choose_columns(const Source *source) {
  const Table *table = source->table;
  bool *used = chips_alloc(table->columns, sizeof *used, table->place.error);
  for (uint32_t c = 0; used && c < table->columns; c++)
    used[c] = (int)c != source->label && *table->names[c];
  for (const char *const *name = source->options->ignore; used && name && *name; name++) {
    int column = NO_COLUMN;
    if (!require_column(table, *name, "column to ignore", &column)) {
      free(used);
      return NULL;
    }
    used[column] = false;
  }
  return used;
}

static bool check_bits(const Table *table, uint32_t column) {
  for (size_t s = 0; s < table->samples; s++) {
    const char *cell = table_cell(table, s, column);
    double value = 0;
    if (table_number(table, cell, &value) && (value == 0 || value == 1)) continue;
    return TABLE_FAIL(table, table->rows[s].line,
                      "'%s' in column '%s' is not 0 or 1, and there is no encoding to make it so",
                      cell, table->names[column]);
  }
  return true;
}

static bool add_tests(const Source *source, uint32_t column, bool raw, Encoding *encoding) {
  const Table *table = source->table;
  uint32_t bins = source->options->bins ? source->options->bins : DEFAULT_BINS;
  if (raw) {
    return check_bits(table, column) &&
           encoding_add(encoding, TEST_AT_LEAST, table->names[column], NULL, 1, table->place.error);
  }
  if (!column_choose_tests(table, column, bins, encoding)) return false;
  return encoding->count <= GG_CHIPS_MAX_FEATURES ||
         TABLE_FAIL(table, table->header_line,
                    "the columns make more than %d features; use fewer bins or columns",
                    GG_CHIPS_MAX_FEATURES);
}

static bool choose_encoding(const Source *source, bool raw, Encoding **encoding) {
  const Table *table = source->table;
  const char *classes[2] = {"0", "1"};
  if (!source->options->unlabelled && !find_classes(source, classes)) return false;
  const char *label = source->label == NO_COLUMN ? "" : table->names[source->label];
  *encoding = encoding_new(label, classes[0], classes[1], table->place.error);
  bool *used = *encoding ? choose_columns(source) : NULL;
  bool ok = used != NULL;
  for (uint32_t c = 0; ok && c < table->columns; c++)
    ok = !used[c] || add_tests(source, c, raw, *encoding);
  free(used);
  return ok && ((*encoding)->count ||
                TABLE_FAIL(table, table->header_line,
                           "there are no features: each column is the label, ignored, constant or "
                           "different in every row"));
}

// The numbers of the column that was last needed: its tests come one after another.
typedef struct {
  int column;
  double *values;
} NumberCache;

static bool apply_test(const Table *table, const FeatureTest *test, NumberCache *cache,
                       uint32_t *row) {
  int column = NO_COLUMN;
  if (!require_column(table, test->column, "feature", &column)) return false;
  if (test->kind == TEST_AT_LEAST && cache->column != column) {
    cache->column = column;
    for (size_t s = 0; s < table->samples; s++) {
      if (!column_number(table, s, column, &cache->values[s])) return false;
    }
  }
  for (size_t s = 0; s < table->samples; s++) {
    row_set(row, s,
            test->kind == TEST_AT_LEAST ? cache->values[s] >= test->bound
            : test->kind == TEST_IS ? strcasecmp(table_cell(table, s, column), test->category) == 0
                                    : cell_is_missing(table_cell(table, s, column)));
  }
  return true;
}

static bool apply_encoding(const Source *source, const Encoding *encoding, gg_chips_data *data) {
  const Table *table = source->table;
  if (data->labelled && !store_labels(source, (const char *const *)encoding->classes, data))
    return false;
  NumberCache cache = {NO_COLUMN, chips_alloc(table->samples, sizeof(double), table->place.error)};
  bool ok = cache.values != NULL;
  for (size_t f = 0; ok && f < encoding->count; f++) {
    ok = apply_test(table, &encoding->tests[f], &cache, data_row(data, f));
  }
  free(cache.values);
  return ok;
}

static HeaderHint header_hint(const Encoding *encoding) {
  if (!encoding) return HEADER_UNKNOWN;
  const char *name = encoding->label;
  bool numbered = name[0] == '#' && name[1] && !name[1 + strspn(name + 1, "0123456789")];
  return numbered ? HEADER_ABSENT : HEADER_PRESENT;
}

gg_chips_data *csv_to_data(const Scanner *in, const gg_chips_data_options *options,
                           const Encoding *given, uint32_t raw_features) {
  Table table;
  Source source = {&table, options, NO_COLUMN, ""};
  Encoding *encoding = NULL;
  gg_chips_data *data = NULL;
  if (table_read(&table, in, header_hint(given)) && find_label(&source, given, raw_features) &&
      (given ? encoding_copy(given, &encoding, in->error)
             : choose_encoding(&source, raw_features, &encoding))) {
    data = data_blank(table.samples, encoding->count, !options->unlabelled, in->name, in->error);
  }
  if (data && apply_encoding(&source, encoding, data)) {
    data->encoding = encoding;
  } else {
    gg_chips_data_free(data);
    encoding_free(encoding);
    data = NULL;
  }
  table_clear(&table);
  return data;
}
