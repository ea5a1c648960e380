// A numeric column gets ">=" tests at its quantiles, so that one bit is one cut. A categorical one
// gets a bit for each common category, or a single bit if it has only two.
//
// Saved searches hold a hash of the bits, so what this gives for given options must not change.
#include "chips/data/columns.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "chips/names.h"

enum { MAX_CATEGORIES = 64, QUANTILE_BINS = 16, CANDIDATE_BINS = 64, MOST_DIGITS = 17 };

typedef struct {
  const char *column;
  uint32_t bins;
  bool candidates;
  Encoding *encoding;
  gg_chips_error *error;
} Chooser;

static int compare_numbers(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

// A short number near the middle of the gap: it reads well, and favours neither neighbour.
static double cut_between(double below, double above) {
  if (above == floor(above) && above - below == 1) return above;
  double middle = below / 2 + above / 2, leeway = above / 4 - below / 4;
  for (int digits = 1; digits <= MOST_DIGITS; digits++) {
    char text[32];
    snprintf(text, sizeof text, "%.*g", digits, middle);
    double cut = strtod(text, NULL);
    if (fabs(cut - middle) <= leeway && cut > below && cut <= above) return cut;
  }
  return above;
}

static bool add_cut(const Chooser *chooser, double bound) {
  return encoding_add(chooser->encoding, TEST_AT_LEAST, chooser->column, NULL, bound,
                      chooser->error);
}

static bool add_cuts(const Chooser *chooser, const double *sorted, size_t count) {
  size_t distinct = 1, bins = chooser->bins, last_bin = 0;
  for (size_t i = 1; i < count; i++) distinct += sorted[i] != sorted[i - 1];
  // A column of bits keeps its place even if it is constant here.
  if (distinct == 1 && (*sorted == 0 || *sorted == 1)) return add_cut(chooser, 1);
  for (size_t i = 1; i < count; i++) {
    size_t bin = i * bins / count;
    if (sorted[i] == sorted[i - 1] || (distinct > bins && bin == last_bin)) continue;
    last_bin = bin;
    double bound = chooser->candidates ? cut_between(sorted[i - 1], sorted[i]) : sorted[i];
    if (!add_cut(chooser, bound)) return false;
  }
  // Nearly every row has the largest value, so every change of value fell in the first bin.
  return distinct <= bins || last_bin > 0 || add_cut(chooser, sorted[count - 1]);
}

static bool choose_cuts(const Chooser *chooser, const double *numbers, size_t samples,
                        size_t *present) {
  double *sorted = chips_alloc(samples, sizeof *sorted, chooser->error);
  if (!sorted) return false;
  for (size_t s = 0; s < samples; s++) {
    if (!isnan(numbers[s])) sorted[(*present)++] = numbers[s];
  }
  qsort(sorted, *present, sizeof *sorted, compare_numbers);
  bool ok = !*present || add_cuts(chooser, sorted, *present);
  free(sorted);
  return ok;
}

typedef struct {
  const char *name;
  size_t rows;
} Category;

static int compare_by_rows(const void *a, const void *b) {
  const Category *x = a, *y = b;
  return x->rows != y->rows ? (x->rows < y->rows) - (x->rows > y->rows)
                            : strcasecmp(x->name, y->name);
}

// Gives the rows of each spelling of a word to the first.
static bool merge_spellings(Vocabulary *seen, gg_chips_error *error) {
  NameIndex index;
  bool ok = names_index(&index, seen->words, seen->count, NULL, error);
  for (size_t i = 1, first = 0; ok && i < index.count; i++) {
    if (strcmp(index.entries[i].key, index.entries[first].key) != 0) first = i;
    if (first == i) continue;
    seen->rows[index.entries[first].index] += seen->rows[index.entries[i].index];
    seen->rows[index.entries[i].index] = 0;
  }
  names_clear(&index);
  return ok;
}

static bool add_categories(const Chooser *chooser, Category *categories, size_t count) {
  size_t first = count <= 2, end = count;
  if (count > MAX_CATEGORIES) {
    qsort(categories, count, sizeof *categories, compare_by_rows);
    // Values that come only once, such as names, can only be memorised.
    for (end = MAX_CATEGORIES; end && categories[end - 1].rows == 1;) end--;
  }
  bool ok = true;
  for (size_t i = 0; ok && first < end && i < count; i++) {
    ok = i >= first && i < end ? encoding_add(chooser->encoding, TEST_IS, chooser->column,
                                              categories[i].name, 0, chooser->error)
                               : encoding_add_known(chooser->encoding, chooser->column,
                                                    categories[i].name, chooser->error);
  }
  return ok;
}

static bool choose_categories(const Chooser *chooser, const char *const *words, size_t samples,
                              size_t *present) {
  Vocabulary seen;
  bool ok = vocabulary_of(&seen, words, samples, chooser->error) &&
            (!chooser->candidates || merge_spellings(&seen, chooser->error));
  Category *categories = ok ? chips_alloc(seen.count, sizeof *categories, chooser->error) : NULL;
  size_t count = 0;
  for (size_t i = 0; categories && i < seen.count; i++) {
    if (seen.rows[i]) categories[count++] = (Category){seen.words[i], seen.rows[i]};
    *present += seen.rows[i];
  }
  ok = categories && add_categories(chooser, categories, count);
  free(categories);
  vocabulary_clear(&seen);
  return ok;
}

// A wide table gets fewer candidates, to leave each column its share of the features.
static uint32_t default_bins(bool candidates, size_t columns) {
  size_t share = GG_CHIPS_MAX_FEATURES / MAX_OF(columns, 1);
  return candidates ? MAX_OF(MIN_OF(share, CANDIDATE_BINS), 2) : QUANTILE_BINS;
}

bool columns_choose_tests(const gg_chips_column *columns, size_t count, size_t samples,
                          const gg_chips_table_options *options, Encoding *encoding,
                          gg_chips_error *error) {
  Chooser chooser = {NULL, options->data.bins, options->candidates, encoding, error};
  if (!chooser.bins) chooser.bins = default_bins(options->candidates, count);
  for (const gg_chips_column *column = columns; column < columns + count; column++) {
    size_t present = 0;
    chooser.column = column->name;
    bool ok = column->numbers ? choose_cuts(&chooser, column->numbers, samples, &present)
                              : choose_categories(&chooser, column->words, samples, &present);
    if (ok && present && present < samples)
      ok = encoding_add(encoding, TEST_MISSING, column->name, NULL, 0, error);
    if (!ok) return false;
    if (encoding->count <= GG_CHIPS_MAX_FEATURES) continue;
    return FAIL(error, "the columns make more than %d features; use fewer bins or columns",
                GG_CHIPS_MAX_FEATURES);
  }
  return encoding->count || FAIL(error,
                                 "there are no features: each column is the label, ignored, "
                                 "constant or different in every row");
}
