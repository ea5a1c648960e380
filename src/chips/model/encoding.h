// How the columns of a table become a chip's features, and its output a class. Saved after the
// chip's OUTPUT line, where other readers of the format stop:
//
//   ENCODING v1
//   LABEL "outcome" "no" "yes"
//   f0 = "age" >= 30
//   f1 = "age" MISSING
//   f2 = "colour" IS "red"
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
  char *classes[2];  // for an output of false, and of true
  FeatureTest *tests;
  size_t count, capacity;
} Encoding;

// These copy their strings.
Encoding *encoding_new(const char *label, const char *negative, const char *positive,
                       gg_chips_error *error);
bool encoding_add(Encoding *encoding, TestKind kind, const char *column, const char *category,
                  double bound, gg_chips_error *error);
// A NULL original gives a NULL copy.
bool encoding_copy(const Encoding *original, Encoding **copy, gg_chips_error *error);
void encoding_free(Encoding *encoding);
bool encoding_equal(const Encoding *a, const Encoding *b);

// Reads from the scanner's current line to the end of the file.
Encoding *encoding_parse(Scanner *in, uint32_t features);
void encoding_print(FILE *out, const Encoding *encoding);
// One line with no control character, which ends in neither a backslash nor a question mark.
void encoding_print_test(FILE *out, const FeatureTest *test);
void encoding_print_string(FILE *out, const char *text);
