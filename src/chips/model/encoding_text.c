// The ENCODING part of a chip file.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "chips/model/encoding.h"

enum { KNOWN_PER_LINE = 64 };

const char *const TEST_WORDS[] = {" >= ", " IS ", " MISSING"};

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

static bool parse_heading(Scanner *in, uint32_t classes, Encoding *encoding) {
  uint32_t version = 0;
  if (!scan_token(in, "ENCODING") || !scan_token(in, "v") || !scan_count(in, &version)) {
    return SCAN_FAIL(in, "only 'ENCODING v1' or 'ENCODING v2' may follow the output");
  }
  if (version != 1 && version != 2)
    return SCAN_FAIL(in, "this is ENCODING v%u, and only v1 and v2 are known", version);
  if (!scan_line(in) || !scan_token(in, "LABEL")) {
    return SCAN_FAIL(in, "expected 'LABEL \"column\" \"class\" \"class\" ...'");
  }
  bool ok = parse_string(in, &encoding->label);
  while (ok && encoding->class_count < classes) {
    ok = scan_done(in) ? SCAN_FAIL(in, "the chip has %u classes, and each needs a name", classes)
                       : parse_string(in, &encoding->classes[encoding->class_count++]);
  }
  return ok && scan_expect_done(in);
}

static bool parse_known(Scanner *in, Encoding *encoding) {
  if (!scan_token(in, "KNOWN"))
    return SCAN_FAIL(in, "the encoding goes on past FEATURES n=%zu", encoding->count);
  char *column = NULL;
  bool ok = parse_string(in, &column);
  while (ok && !scan_done(in)) {
    char *category = NULL;
    ok = parse_string(in, &category) && encoding_add_known(encoding, column, category, in->error);
    free(category);
  }
  free(column);
  return ok;
}

Encoding *encoding_parse(Scanner *in, uint32_t features, uint32_t classes) {
  Encoding *encoding = chips_alloc(1, sizeof *encoding, in->error);
  bool ok = encoding && parse_heading(in, classes, encoding);
  while (ok && encoding->count < features) ok = parse_test(in, encoding);
  while (ok && scan_line(in)) ok = parse_known(in, encoding);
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
  fprintf(out, "\nENCODING v%d\nLABEL ",
          encoding->class_count > 2 || encoding->known_count ? 2 : 1);
  encoding_print_string(out, encoding->label);
  for (uint32_t i = 0; i < encoding->class_count; i++) {
    fputc(' ', out);
    encoding_print_string(out, encoding->classes[i]);
  }
  for (size_t i = 0; i < encoding->count; i++) {
    fprintf(out, "\nf%zu = ", i);
    encoding_print_test(out, &encoding->tests[i]);
  }
  for (size_t i = 0; i < encoding->known_count; i++) {
    const FeatureTest *known = &encoding->known[i];
    if (i % KNOWN_PER_LINE == 0 || strcmp(known->column, known[-1].column) != 0) {
      fputs("\nKNOWN ", out);
      encoding_print_string(out, known->column);
    }
    fputc(' ', out);
    encoding_print_string(out, known->category);
  }
  fputc('\n', out);
}
