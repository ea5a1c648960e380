// Turns a CSV file into samples: finds the label column, takes or chooses an encoding, and applies
// it.
#include <stdlib.h>
#include <string.h>

#include "chips/data/cells.h"
#include "chips/data/columns.h"

static const char *const LABEL_NAMES[] = {"label", "class", "target"};

typedef struct {
  Table table;
  const gg_chips_table_options *options;
  int label;                // the column, or NO_NAME
  const char *advice;       // ends a message about the label, if its column was a guess
  gg_chips_column *values;  // of each column, read when they are first needed
} Source;

static bool require_column(const Table *table, const char *name, const char *role, int *column) {
  *column = names_find_column(&table->index, name);
  return *column != NO_NAME ||
         TABLE_FAIL(table, table->header_line, "missing %s: no column is named '%s'", role, name);
}

static bool find_label(Source *source, const Encoding *encoding, uint32_t raw_features) {
  const Table *table = &source->table;
  const gg_chips_data_options *options = &source->options->data;
  const char *name = options->label ? options->label : encoding ? encoding->label : NULL;
  bool needed = !options->unlabelled;
  if (name) return (!needed && encoding) || require_column(table, name, "label", &source->label);
  for (size_t i = 0; source->label == NO_NAME && i < COUNT_OF(LABEL_NAMES); i++) {
    source->label = names_find_column(&table->index, LABEL_NAMES[i]);
  }
  if (source->label != NO_NAME) return true;
  if (table->columns == 1 && needed) {
    return TABLE_FAIL(table, table->header_line,
                      "missing label: there is only one column; put commas, semicolons, tabs or "
                      "bars between cells, or pass --separator");
  }
  uint32_t named = 0;
  for (uint32_t c = 0; c < table->columns; c++)
    named += *table->names[c] && (c || !table->has_row_names);
  if (named != raw_features) source->label = (int)table->columns - 1;
  source->advice = " (that is the last column; --label names another)";
  return source->label != NO_NAME || !needed ||
         TABLE_FAIL(table, table->header_line,
                    "missing label: all %u columns are needed as features", named);
}

static bool read_values(const Source *source, uint32_t column, bool numbers, bool words) {
  gg_chips_column *values = &source->values[column];
  values->name = source->table.names[column];
  if (numbers && !values->numbers) values->numbers = cells_as_numbers(&source->table, column);
  if (words && !values->words) values->words = cells_as_words(&source->table, column);
  return (!numbers || values->numbers) && (!words || values->words);
}

// Leaves out the label, the ignored columns, and any with no name, such as row names.
static bool choose_columns(const Source *source, bool raw, bool *used) {
  const Table *table = &source->table;
  for (uint32_t c = 0; c < table->columns; c++)
    used[c] = (int)c != source->label && *table->names[c];
  // Searches that were saved without candidates counted them in.
  if (table->has_row_names && (raw || source->options->candidates)) used[0] = false;
  for (const char *const *name = source->options->data.ignore; name && *name; name++) {
    int column = NO_NAME;
    if (!require_column(table, *name, "column to ignore", &column)) return false;
    used[column] = false;
  }
  return true;
}

static bool add_bit(const Table *table, uint32_t column, Encoding *encoding) {
  for (size_t s = 0; s < table->samples; s++) {
    const char *cell = table_cell(table, s, column);
    double value = 0;
    if (table_number(table, cell, &value) && (value == 0 || value == 1)) continue;
    return TABLE_FAIL(table, table->rows[s].line,
                      "'%s' in column '%s' is not 0 or 1, and there is no encoding to make it so",
                      cell, table->names[column]);
  }
  return encoding_add(encoding, TEST_AT_LEAST, table->names[column], NULL, 1, table->place.error);
}

static bool choose_tests(const Source *source, bool raw, Encoding *encoding) {
  const Table *table = &source->table;
  bool *used = chips_alloc(table->columns, sizeof *used, table->place.error);
  gg_chips_column *columns = chips_alloc(table->columns, sizeof *columns, table->place.error);
  bool ok = used && columns && choose_columns(source, raw, used), numeric = false;
  size_t count = 0;
  for (uint32_t c = 0; ok && c < table->columns; c++) {
    if (!used[c]) continue;
    ok = raw ? add_bit(table, c, encoding)
             : cells_are_numbers(table, c, &numeric) && read_values(source, c, numeric, !numeric);
    if (!raw) columns[count++] = source->values[c];
  }
  gg_chips_error cause;
  ok = ok &&
       (columns_choose_tests(columns, count, table->samples, source->options, encoding, &cause) ||
        TABLE_FAIL(table, table->header_line, "%s", cause.message));
  free(used);
  free(columns);
  return ok;
}

static LabelColumn label_column(const Source *source) {
  return (LabelColumn){&source->table, source->label, source->advice};
}

static bool choose_encoding(const Source *source, bool raw, Encoding **encoding) {
  LabelColumn label = label_column(source);
  const char *name = source->label == NO_NAME ? "" : source->table.names[source->label];
  *encoding = source->options->data.unlabelled
                  ? encoding_new(name, (const char *[]){"0", "1"}, 2, source->table.place.error)
                  : labels_find_classes(&label);
  return *encoding && choose_tests(source, raw, *encoding);
}

static gg_chips_data *apply_encoding(const Source *source, const Encoding *encoding) {
  const Table *table = &source->table;
  gg_chips_error *error = table->place.error;
  LabelColumn label = label_column(source);
  uint8_t *labels = NULL;
  ColumnList wanted = {0};
  gg_chips_column *columns = NULL;
  bool ok = (source->options->data.unlabelled || (labels = labels_read(&label, encoding))) &&
            encoding_list_columns(encoding, &wanted, error) &&
            (columns = chips_alloc(wanted.count, sizeof *columns, error));
  for (size_t i = 0; ok && i < wanted.count; i++) {
    const EncodedColumn *column = &wanted.columns[i];
    int found = NO_NAME;
    ok = require_column(table, column->name, "feature", &found) &&
         read_values(source, found, column->numeric, column->category_count || !column->numeric);
    if (ok) columns[i] = source->values[found];
  }
  gg_chips_data *data = ok ? columns_encode(encoding, &wanted, columns, labels, table->samples,
                                            source->options->charset, table->place.name, error)
                           : NULL;
  free(columns);
  free(labels);
  column_list_clear(&wanted);
  return data;
}

// A file is read with or without a header as the encoding's own was.
static gg_chips_header expected_header(const gg_chips_table_options *options,
                                       const Encoding *encoding) {
  if (!encoding || options->header != GG_CHIPS_HEADER_AUTO) return options->header;
  const char *name = encoding->label;
  bool numbered = name[0] == '#' && name[1] && !name[1 + strspn(name + 1, "0123456789")];
  return numbered ? GG_CHIPS_HEADER_NO : GG_CHIPS_HEADER_YES;
}

gg_chips_data *csv_to_data(const Scanner *in, const gg_chips_table_options *options,
                           const Encoding *given, uint32_t raw_features) {
  Source source = {.options = options, .label = NO_NAME, .advice = ""};
  Table *table = &source.table;
  Encoding *chosen = NULL;
  bool ok = scan_expect_utf8(*in) && table_split(table, in, options->separator) &&
            table_find_layout(table, expected_header(options, given), options->charset) &&
            (source.values = chips_alloc(table->columns, sizeof *source.values, in->error)) &&
            find_label(&source, given, raw_features) &&
            (given || choose_encoding(&source, raw_features, &chosen));
  gg_chips_data *data = ok ? apply_encoding(&source, given ? given : chosen) : NULL;
  for (uint32_t c = 0; source.values && c < table->columns; c++) {
    free((void *)source.values[c].numbers);
    free((void *)source.values[c].words);
  }
  free(source.values);
  encoding_free(chosen);
  table_clear(table);
  return data;
}
