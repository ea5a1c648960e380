// How the columns of a table become a chip's features, and its output a class. Saved after the
// chip's OUTPUT line, where other readers of the format stop:
//
//   ENCODING v2
//   LABEL "outcome" "no" "yes"
//   f0 = "age" >= 30
//   f1 = "age" MISSING
//   f2 = "colour" IS "red"
//   KNOWN "colour" "blue" "green"
//
// Version 1 has two classes and no KNOWN lines, and is written when that is enough.
#pragma once

#include "chips/text.h"

typedef enum { TEST_AT_LEAST, TEST_IS, TEST_MISSING } TestKind;
extern const char *const TEST_WORDS[TEST_MISSING + 1];

typedef struct {
  TestKind kind;
  char *column;
  char *category;  // for TEST_IS
  double bound;    // for TEST_AT_LEAST
} FeatureTest;

typedef struct {
  char *label;
  char *classes[GG_CHIPS_MAX_CLASSES];  // of two, the first is for an output of false
  uint32_t class_count;
  FeatureTest *tests;
  size_t count, capacity;
  FeatureTest *known;  // categories of the training rows that no feature tests
  size_t known_count, known_capacity;
} Encoding;

// These copy their strings.
Encoding *encoding_new(const char *label, const char *const *classes, uint32_t class_count,
                       gg_chips_error *error);
bool encoding_add(Encoding *encoding, TestKind kind, const char *column, const char *category,
                  double bound, gg_chips_error *error);
bool encoding_add_known(Encoding *encoding, const char *column, const char *category,
                        gg_chips_error *error);
// A NULL original gives a NULL copy.
bool encoding_copy(const Encoding *original, Encoding **copy, gg_chips_error *error);
// Has only the tests that `keep` marks, and still knows every category of their columns.
Encoding *encoding_subset(const Encoding *original, const bool *keep, gg_chips_error *error);
void encoding_free(Encoding *encoding);
bool encoding_equal(const Encoding *a, const Encoding *b);
// Whether every test is ">= 1", as for columns of 0s and 1s.
bool encoding_is_bits(const Encoding *encoding);
// Orders by column, kind, bound and category; 0 for the same test.
int compare_tests(const FeatureTest *a, const FeatureTest *b);

// What an encoding asks of one column. It points into the encoding.
typedef struct {
  const char *name;
  bool numeric;                   // it has a ">=" test
  const uint32_t *tests;          // features, in order
  const char *const *categories;  // those of its tests, in order, and then the other known ones
  size_t test_count, category_count;
} EncodedColumn;

typedef struct {
  EncodedColumn *columns;  // in the order of their first tests
  size_t count;
  uint32_t *order;
  const char **categories;
} ColumnList;

// Call column_list_clear whether or not this succeeds.
bool encoding_list_columns(const Encoding *encoding, ColumnList *list, gg_chips_error *error);
void column_list_clear(ColumnList *list);

// Reads from the scanner's current line to the end of the file.
Encoding *encoding_parse(Scanner *in, uint32_t features, uint32_t classes);
void encoding_print(FILE *out, const Encoding *encoding);
// One line with no control character, which ends in neither a backslash nor a question mark.
void encoding_print_test(FILE *out, const FeatureTest *test);
void encoding_print_string(FILE *out, const char *text);
