#include "chips/model/encoding.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

const char *const TEST_WORDS[] = {" >= ", " IS ", " MISSING"};

Encoding *encoding_new(const char *label, const char *negative, const char *positive,
                       gg_chips_error *error) {
  Encoding *encoding = chips_alloc(1, sizeof *encoding, error);
  if (!encoding) return NULL;
  *encoding = (Encoding){.label = strdup(label), .classes = {strdup(negative), strdup(positive)}};
  if (encoding->label && encoding->classes[0] && encoding->classes[1]) return encoding;
  chips_set_error(error, "out of memory");
  encoding_free(encoding);
  return NULL;
}

bool encoding_add(Encoding *encoding, TestKind kind, const char *column, const char *category,
                  double bound, gg_chips_error *error) {
  if (!chips_reserve(&encoding->tests, &encoding->capacity, encoding->count + 1,
                     sizeof *encoding->tests, error)) {
    return false;
  }
  FeatureTest *test = &encoding->tests[encoding->count++];
  *test = (FeatureTest){kind, strdup(column), strdup(category ? category : ""), bound};
  return (test->column && test->category) || FAIL(error, "out of memory");
}

bool encoding_copy(const Encoding *original, Encoding **copy, gg_chips_error *error) {
  *copy = NULL;
  if (!original) return true;
  *copy = encoding_new(original->label, original->classes[0], original->classes[1], error);
  bool ok = *copy != NULL;
  for (size_t i = 0; ok && i < original->count; i++) {
    const FeatureTest *test = &original->tests[i];
    ok = encoding_add(*copy, test->kind, test->column, test->category, test->bound, error);
  }
  return ok;
}

void encoding_free(Encoding *encoding) {
  if (!encoding) return;
  for (size_t i = 0; i < encoding->count; i++) {
    free(encoding->tests[i].column);
    free(encoding->tests[i].category);
  }
  free(encoding->tests);
  free(encoding->label);
  free(encoding->classes[0]);
  free(encoding->classes[1]);
  free(encoding);
}

bool encoding_equal(const Encoding *a, const Encoding *b) {
  if (!a || !b) return a == b;
  bool equal = a->count == b->count && strcmp(a->label, b->label) == 0 &&
               strcmp(a->classes[0], b->classes[0]) == 0 &&
               strcmp(a->classes[1], b->classes[1]) == 0;
  for (size_t i = 0; equal && i < a->count; i++) {
    const FeatureTest *x = &a->tests[i], *y = &b->tests[i];
    equal = x->kind == y->kind && x->bound == y->bound && strcmp(x->column, y->column) == 0 &&
            strcmp(x->category, y->category) == 0;
  }
  return equal;
}

// Consumes what follows a backslash: xNN, or the character itself.
static char take_escape(Scanner *in) {
  const char *at = in->at++;
  if (*at != 'x' || in->line_end - at < 3) return *at;
  if (!isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2])) return *at;
  in->at += 2;
  return (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
}

static bool parse_string(Scanner *in, char **text) {
  if (!scan_token(in, "\"")) return SCAN_FAIL(in, "expected a name in double quotes");
  char *out = *text = chips_alloc(in->line_end - in->at + 1, 1, in->error);
  if (!out) return false;
  while (in->at < in->line_end) {
    char c = *in->at++;
    if (c == '"') return true;
    if (c == '\\' && in->at < in->line_end) c = take_escape(in);
    *out++ = c;
  }
  return SCAN_FAIL(in, "a name has no closing quote");
}

static bool parse_bound(Scanner *in, double *bound) {
  char digits[40] = "";
  scan_done(in);
  for (size_t n = 0; n + 1 < sizeof digits && in->at<in->line_end && * in->at> ' '; n++) {
    digits[n] = *in->at++;
  }
  return chips_parse_number(digits, bound) || SCAN_FAIL(in, "expected a number after '>='");
}

static bool parse_condition(Scanner *in, FeatureTest *test) {
  if (scan_token(in, ">=")) return parse_bound(in, &test->bound);
  if (scan_token(in, "IS")) {
    test->kind = TEST_IS;
    return parse_string(in, &test->category);
  }
  test->kind = TEST_MISSING;
  return scan_token(in, "MISSING") || SCAN_FAIL(in, "expected '>=', 'IS' or 'MISSING'");
}

static bool parse_test(Scanner *in, Encoding *encoding) {
  uint32_t index = 0;
  if (!scan_line(in) || !scan_token(in, "f") || !scan_count(in, &index) ||
      index != encoding->count || !scan_token(in, "=")) {
    return SCAN_FAIL(in, "expected 'f%zu = ...': the encoding lists every feature",
                     encoding->count);
  }
  FeatureTest test = {.kind = TEST_AT_LEAST};
  bool ok = parse_string(in, &test.column) && parse_condition(in, &test) && scan_expect_done(in) &&
            encoding_add(encoding, test.kind, test.column, test.category, test.bound, in->error);
  free(test.column);
  free(test.category);
  return ok;
}

static bool parse_heading(Scanner *in, Encoding *encoding) {
  uint32_t version = 0;
  if (!scan_token(in, "ENCODING") || !scan_token(in, "v") || !scan_count(in, &version)) {
    return SCAN_FAIL(in, "only 'ENCODING v1' may follow the OUTPUT line");
  }
  if (version != 1) return SCAN_FAIL(in, "this is ENCODING v%u, and only v1 is known", version);
  if (!scan_line(in) || !scan_token(in, "LABEL")) {
    return SCAN_FAIL(in, "expected 'LABEL \"column\" \"false class\" \"true class\"'");
  }
  return parse_string(in, &encoding->label) && parse_string(in, &encoding->classes[0]) &&
         parse_string(in, &encoding->classes[1]) && scan_expect_done(in);
}

Encoding *encoding_parse(Scanner *in, uint32_t features) {
  Encoding *encoding = chips_alloc(1, sizeof *encoding, in->error);
  bool ok = encoding && parse_heading(in, encoding);
  while (ok && encoding->count < features) ok = parse_test(in, encoding);
  if (ok && scan_line(in)) ok = SCAN_FAIL(in, "the encoding goes on past FEATURES n=%u", features);
  if (ok) return encoding;
  encoding_free(encoding);
  return NULL;
}

void encoding_print_string(FILE *out, const char *text) {
  fputc('"', out);
  for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
    if (*c < ' ' || *c == 0x7f) {
      fprintf(out, "\\x%02x", *c);
    } else {
      fprintf(out, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
    }
  }
  fputc('"', out);
}

void encoding_print_test(FILE *out, const FeatureTest *test) {
  encoding_print_string(out, test->column);
  fputs(TEST_WORDS[test->kind], out);
  if (test->kind == TEST_AT_LEAST) chips_print_number(out, test->bound);
  if (test->kind == TEST_IS) encoding_print_string(out, test->category);
}

void encoding_print(FILE *out, const Encoding *encoding) {
  fputs("\nENCODING v1\nLABEL ", out);
  encoding_print_string(out, encoding->label);
  for (int i = 0; i < 2; i++) {
    fputc(' ', out);
    encoding_print_string(out, encoding->classes[i]);
  }
  for (size_t i = 0; i < encoding->count; i++) {
    fprintf(out, "\nf%zu = ", i);
    encoding_print_test(out, &encoding->tests[i]);
  }
  fputc('\n', out);
}
