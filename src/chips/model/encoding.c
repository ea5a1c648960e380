#include "chips/model/encoding.h"

#include <stdlib.h>
#include <string.h>

Encoding *encoding_new(const char *label, const char *const *classes, uint32_t class_count,
                       gg_chips_error *error) {
  Encoding *encoding = chips_alloc(1, sizeof *encoding, error);
  if (!encoding) return NULL;
  bool ok = (encoding->label = strdup(label)) != NULL;
  encoding->class_count = class_count;
  for (uint32_t c = 0; ok && c < class_count; c++)
    ok = (encoding->classes[c] = strdup(classes[c])) != NULL;
  if (ok) return encoding;
  chips_set_error(error, "out of memory");
  encoding_free(encoding);
  return NULL;
}

static bool fill_test(FeatureTest *test, TestKind kind, const char *column, const char *category,
                      double bound, gg_chips_error *error) {
  *test = (FeatureTest){kind, strdup(column), strdup(category ? category : ""), bound};
  return (test->column && test->category) || FAIL(error, "out of memory");
}

bool encoding_add(Encoding *encoding, TestKind kind, const char *column, const char *category,
                  double bound, gg_chips_error *error) {
  return chips_reserve(&encoding->tests, &encoding->capacity, encoding->count + 1,
                       sizeof(FeatureTest), error) &&
         fill_test(&encoding->tests[encoding->count++], kind, column, category, bound, error);
}

bool encoding_add_known(Encoding *encoding, const char *column, const char *category,
                        gg_chips_error *error) {
  return chips_reserve(&encoding->known, &encoding->known_capacity, encoding->known_count + 1,
                       sizeof(FeatureTest), error) &&
         fill_test(&encoding->known[encoding->known_count++], TEST_IS, column, category, 0, error);
}

static Encoding *copy_classes(const Encoding *original, gg_chips_error *error) {
  return encoding_new(original->label, (const char *const *)original->classes,
                      original->class_count, error);
}

static bool copy_test(Encoding *to, const FeatureTest *test, gg_chips_error *error) {
  return encoding_add(to, test->kind, test->column, test->category, test->bound, error);
}

bool encoding_copy(const Encoding *original, Encoding **copy, gg_chips_error *error) {
  *copy = NULL;
  if (!original) return true;
  bool ok = (*copy = copy_classes(original, error)) != NULL;
  for (size_t i = 0; ok && i < original->count; i++)
    ok = copy_test(*copy, &original->tests[i], error);
  for (size_t i = 0; ok && i < original->known_count; i++)
    ok = encoding_add_known(*copy, original->known[i].column, original->known[i].category, error);
  return ok;
}

static bool keep_categories(Encoding *to, const Encoding *from, const EncodedColumn *column,
                            const bool *keep, gg_chips_error *error) {
  bool used = false, ok = true;
  for (size_t i = 0; i < column->test_count; i++) used |= keep[column->tests[i]];
  if (!used) return true;
  size_t tested = 0;
  for (size_t i = 0; ok && i < column->test_count; i++) {
    const FeatureTest *test = &from->tests[column->tests[i]];
    if (test->kind != TEST_IS) continue;
    tested++;
    ok = keep[column->tests[i]] || encoding_add_known(to, column->name, test->category, error);
  }
  for (size_t i = tested; ok && i < column->category_count; i++)
    ok = encoding_add_known(to, column->name, column->categories[i], error);
  return ok;
}

Encoding *encoding_subset(const Encoding *original, const bool *keep, gg_chips_error *error) {
  Encoding *subset = copy_classes(original, error);
  ColumnList list = {0};
  bool ok = subset && encoding_list_columns(original, &list, error);
  for (size_t i = 0; ok && i < original->count; i++)
    ok = !keep[i] || copy_test(subset, &original->tests[i], error);
  for (size_t c = 0; ok && c < list.count; c++)
    ok = keep_categories(subset, original, &list.columns[c], keep, error);
  column_list_clear(&list);
  if (ok) return subset;
  encoding_free(subset);
  return NULL;
}

static void free_tests(FeatureTest *tests, size_t count) {
  for (size_t i = 0; i < count; i++) {
    free(tests[i].column);
    free(tests[i].category);
  }
  free(tests);
}

void encoding_free(Encoding *encoding) {
  if (!encoding) return;
  free_tests(encoding->tests, encoding->count);
  free_tests(encoding->known, encoding->known_count);
  free(encoding->label);
  for (uint32_t c = 0; c < encoding->class_count; c++) free(encoding->classes[c]);
  free(encoding);
}

bool encoding_is_bits(const Encoding *encoding) {
  for (size_t i = 0; i < encoding->count; i++) {
    if (encoding->tests[i].kind != TEST_AT_LEAST || encoding->tests[i].bound != 1) return false;
  }
  return true;
}

int compare_tests(const FeatureTest *a, const FeatureTest *b) {
  int order = strcmp(a->column, b->column);
  if (!order) order = (int)a->kind - (int)b->kind;
  if (!order) order = (a->bound > b->bound) - (a->bound < b->bound);
  return order ? order : strcmp(a->category, b->category);
}

// The tests, and then the known categories.
static const FeatureTest *entry(const Encoding *encoding, size_t i) {
  return i < encoding->count ? &encoding->tests[i] : &encoding->known[i - encoding->count];
}

bool encoding_equal(const Encoding *a, const Encoding *b) {
  if (!a || !b) return a == b;
  bool equal = a->count == b->count && a->known_count == b->known_count &&
               a->class_count == b->class_count && strcmp(a->label, b->label) == 0;
  for (uint32_t c = 0; equal && c < a->class_count; c++)
    equal = strcmp(a->classes[c], b->classes[c]) == 0;
  for (size_t i = 0; equal && i < a->count + a->known_count; i++)
    equal = compare_tests(entry(a, i), entry(b, i)) == 0;
  return equal;
}

static int compare_by_column(const void *a, const void *b, void *encoding) {
  uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
  int order = strcmp(entry(encoding, x)->column, entry(encoding, y)->column);
  return order ? order : (x > y) - (x < y);
}

static int compare_by_first_test(const void *a, const void *b) {
  uint32_t x = *((const EncodedColumn *)a)->tests, y = *((const EncodedColumn *)b)->tests;
  return (x > y) - (x < y);
}

bool encoding_list_columns(const Encoding *encoding, ColumnList *list, gg_chips_error *error) {
  size_t total = encoding->count + encoding->known_count, categories = 0;
  *list = (ColumnList){.columns = chips_alloc(encoding->count, sizeof *list->columns, error),
                       .order = chips_alloc(total, sizeof *list->order, error),
                       .categories = chips_alloc(total, sizeof *list->categories, error)};
  if (!list->columns || !list->order || !list->categories) return false;
  for (size_t i = 0; i < total; i++) list->order[i] = i;
  qsort_r(list->order, total, sizeof *list->order, compare_by_column, (void *)encoding);
  EncodedColumn *column = NULL;
  for (size_t i = 0; i < total; i++) {
    const FeatureTest *test = entry(encoding, list->order[i]);
    bool is_feature = list->order[i] < encoding->count;
    if (!column || strcmp(column->name, test->column) != 0) {
      if (!is_feature) continue;
      column = &list->columns[list->count++];
      *column = (EncodedColumn){.name = test->column,
                                .tests = &list->order[i],
                                .categories = &list->categories[categories]};
    }
    column->test_count += is_feature;
    column->numeric |= test->kind == TEST_AT_LEAST;
    column->category_count += test->kind == TEST_IS;
    if (test->kind == TEST_IS) list->categories[categories++] = test->category;
  }
  qsort(list->columns, list->count, sizeof *list->columns, compare_by_first_test);
  return true;
}

void column_list_clear(ColumnList *list) {
  free(list->columns);
  free(list->order);
  free((void *)list->categories);
}
