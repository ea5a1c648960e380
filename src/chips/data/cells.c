#include "chips/data/cells.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

// "2", "3", "4", "more" is categorical; many numbers and a typo is not.
enum { MAX_MIXED_CATEGORIES = 16 };

double *cells_as_numbers(const Table *table, uint32_t column) {
  double *values = chips_alloc(table->samples, sizeof *values, table->place.error);
  for (size_t s = 0; values && s < table->samples; s++) {
    const char *cell = table_cell(table, s, column);
    if (table_number(table, cell, &values[s])) continue;
    values[s] = NAN;
    if (gg_chips_word_is_missing(cell)) continue;
    bool ambiguous = table->mark == MARK_UNKNOWN && number_read(cell, MARK_POINT, &values[s]);
    (void)TABLE_FAIL(table, table->rows[s].line, "column '%s' is numeric, but '%s' is %s",
                     table->names[column], cell,
                     ambiguous                   ? "ambiguous; save it without thousands separators"
                     : table->mark == MARK_COMMA ? "not a number such as 1234,5"
                                                 : "not a number such as 1234.5");
    free(values);
    return NULL;
  }
  return values;
}

const char **cells_as_words(const Table *table, uint32_t column) {
  const char **words = chips_alloc(table->samples, sizeof *words, table->place.error);
  for (size_t s = 0; words && s < table->samples; s++) {
    const char *cell = table_cell(table, s, column);
    if (!gg_chips_word_is_missing(cell)) words[s] = cell;
  }
  return words;
}

// The vocabulary's words point into the table.
static bool column_vocabulary(const Table *table, uint32_t column, Vocabulary *seen) {
  *seen = (Vocabulary){0};
  const char **words = cells_as_words(table, column);
  bool ok = words && vocabulary_of(seen, words, table->samples, table->place.error);
  free((void *)words);
  return ok;
}

// A number, but not by this file's decimal mark.
static bool is_foreign_number(const char *cell) {
  double value = 0;
  return number_read(cell, MARK_POINT, &value) || number_read(cell, MARK_COMMA, &value);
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
      plain += !gg_chips_word_is_missing(cell);
    }
  }
  return pointed == SIZE_MAX || !plain ||
         TABLE_FAIL(table, table->rows[pointed].line,
                    "column '%s' is numeric, but '%s' is ambiguous; save it without thousands "
                    "separators, or with commas between cells",
                    table->names[column], table_cell(table, pointed, column));
}

bool cells_are_numbers(const Table *table, uint32_t column, bool *numeric) {
  size_t numbers = 0, fractions = 0, foreign = 0, words = 0;
  for (size_t s = 0; s < table->samples; s++) {
    const char *cell = table_cell(table, s, column);
    double value = 0;
    if (table_number(table, cell, &value)) {
      numbers++;
      fractions += value != floor(value);
    } else if (!gg_chips_word_is_missing(cell)) {
      (*(is_foreign_number(cell) ? &foreign : &words))++;
    }
  }
  *numeric = foreign + words == 0;
  if (*numeric) return check_points(table, column);
  if (numbers + foreign <= words) return true;
  Vocabulary seen;
  bool ok = column_vocabulary(table, column, &seen);
  *numeric = foreign || fractions || seen.count > MAX_MIXED_CATEGORIES;
  vocabulary_clear(&seen);
  return ok;
}

static bool class_number(const Table *table, const char *text, double *value) {
  if (chips_parse_number(text, value) || table_number(table, text, value)) return true;
  *value = strcasecmp(text, "yes") == 0;
  return *value != 0 || strcasecmp(text, "no") == 0;
}

typedef struct {
  const char *name;
  double number;  // or NAN
} Class;

static Class class_of(const Table *table, const char *name) {
  double number = 0;
  return (Class){name, class_number(table, name, &number) ? number : NAN};
}

// Numbers come first, so that the later of two is the true class: 1, true, yes.
static int compare_classes(const void *a, const void *b) {
  const Class *x = a, *y = b;
  if (isnan(x->number) != isnan(y->number)) return isnan(x->number) ? 1 : -1;
  return isnan(x->number) ? strcasecmp(x->name, y->name)
                          : (x->number > y->number) - (x->number < y->number);
}

// By name, or else by value: 1, 1.0, TRUE and yes are one class.
static int find_class(const Table *table, const NameIndex *index, const Class *classes,
                      const char *word) {
  int found = names_find(index, word);
  double number = class_of(table, word).number;
  for (size_t c = 0; found == NO_NAME && c < index->count; c++) {
    if (classes[c].number == number) found = (int)c;
  }
  return found;
}

static bool label_vocabulary(const LabelColumn *label, Vocabulary *seen) {
  const Table *table = label->table;
  bool ok = column_vocabulary(table, label->column, seen);
  for (size_t s = 0; ok && s < table->samples; s++) {
    ok = seen->codes[s] != NO_NAME ||
         TABLE_FAIL(table, table->rows[s].line, "missing label in column '%s'%s",
                    table->names[label->column], label->advice);
  }
  return ok;
}

// Takes each class as it is first written. Stops at one more than a chip can have.
static bool collect_classes(const Table *table, Vocabulary *seen, Class *classes, size_t *count) {
  const char *names[GG_CHIPS_MAX_CLASSES + 1];
  NameIndex index = {0};
  bool ok = true;
  for (size_t s = 0; ok && s < table->samples && *count < COUNT_OF(names); s++) {
    const char *word = seen->words[seen->codes[s]];
    seen->words[seen->codes[s]] = NULL;
    if (!word || find_class(table, &index, classes, word) != NO_NAME) continue;
    classes[*count] = class_of(table, word);
    names[(*count)++] = word;
    names_clear(&index);
    ok = names_index(&index, names, *count, NULL, table->place.error);
  }
  names_clear(&index);
  return ok;
}

static bool check_class_count(const LabelColumn *label, const Class *classes, size_t count) {
  const Table *table = label->table;
  const char *column = table->names[label->column];
  if (count == 1) {
    return TABLE_FAIL(table, table->header_line, "the label column '%s' has only one class, '%s'%s",
                      column, classes[0].name, label->advice);
  }
  if (count > GG_CHIPS_MAX_CLASSES) {
    return TABLE_FAIL(table, table->header_line, "the label column '%s' has more than %d classes%s",
                      column, GG_CHIPS_MAX_CLASSES, label->advice);
  }
  return count == 2 || 2 * count <= table->samples ||
         TABLE_FAIL(table, table->header_line,
                    "the label column '%s' has %zu different values in %zu rows, too many to be "
                    "classes%s",
                    column, count, table->samples, label->advice);
}

Encoding *labels_find_classes(const LabelColumn *label) {
  const Table *table = label->table;
  Class classes[GG_CHIPS_MAX_CLASSES + 1] = {0};
  size_t count = 0;
  Vocabulary seen;
  bool ok = label_vocabulary(label, &seen) && collect_classes(table, &seen, classes, &count);
  vocabulary_clear(&seen);
  if (count == 1 && (classes[0].number == 0 || classes[0].number == 1))
    classes[count++] = class_of(table, classes[0].number == 0 ? "1" : "0");
  if (!ok || !check_class_count(label, classes, count)) return NULL;
  // A number and a word go by name.
  if (count == 2 && isnan(classes[0].number + classes[1].number))
    classes[0].number = classes[1].number = NAN;
  qsort(classes, count, sizeof *classes, compare_classes);
  const char *names[GG_CHIPS_MAX_CLASSES];
  for (size_t c = 0; c < count; c++) names[c] = classes[c].name;
  return encoding_new(table->names[label->column], names, count, table->place.error);
}

uint8_t *labels_read(const LabelColumn *label, const Encoding *encoding) {
  const Table *table = label->table;
  gg_chips_error *error = table->place.error;
  Class classes[GG_CHIPS_MAX_CLASSES] = {0};
  for (size_t c = 0; c < encoding->class_count; c++)
    classes[c] = class_of(table, encoding->classes[c]);
  Vocabulary seen;
  NameIndex index = {0};
  bool ok = label_vocabulary(label, &seen) &&
            names_index(&index, (const char *const *)encoding->classes, encoding->class_count,
                        table->index.charset, error);
  int *places = chips_alloc(seen.count, sizeof *places, error);
  uint8_t *labels = chips_alloc(table->samples, 1, error);
  ok = ok && places && labels;
  for (size_t i = 0; ok && i < seen.count; i++)
    places[i] = find_class(table, &index, classes, seen.words[i]);
  for (size_t s = 0; ok && s < table->samples; s++) {
    labels[s] = places[seen.codes[s]];
    ok = places[seen.codes[s]] != NO_NAME ||
         TABLE_FAIL(table, table->rows[s].line,
                    "'%s' in the label column '%s' is not one of the %u classes, such as '%s' and "
                    "'%s'%s",
                    seen.words[seen.codes[s]], table->names[label->column], encoding->class_count,
                    encoding->classes[0], encoding->classes[1], label->advice);
  }
  free(places);
  names_clear(&index);
  vocabulary_clear(&seen);
  if (ok) return labels;
  free(labels);
  return NULL;
}
