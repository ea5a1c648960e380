// A C function, of the features or of the columns' values. It includes no header.
#include <stdlib.h>
#include <strings.h>
#include <utf8proc.h>

#include "chips/export/export.h"

static const Dialect C_DIALECT = {"const int", "const long", "return"};

bool export_c(FILE *out, const gg_chip *chip, const char *name) {
  export_legend(out, chip, "//", true);
  fprintf(out, "// Each feature is 0 or 1.\nint %s(const unsigned char f[%u]) {\n  (void)f;\n",
          name, chip->features);
  export_logic(out, chip, &C_DIALECT);
  fputs("}\n", out);
  return true;
}

static void print_literal(FILE *out, const char *text) {
  fputc('"', out);
  for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
    bool plain = *c >= ' ' && *c < 0x7f && *c != '"' && *c != '\\' && *c != '?';
    fprintf(out, plain ? "%c" : "\\%03o", *c);
  }
  fputc('"', out);
}

static void print_row_type(FILE *out, const RawInputs *inputs, const char *name) {
  fprintf(out,
          "\n// A missing number is NaN, and a missing word is a null pointer or \"\".\nstruct "
          "%s_row {\n",
          name);
  for (size_t c = 0; c < inputs->list.count; c++) {
    const EncodedColumn *column = &inputs->list.columns[c];
    fprintf(out, "  %s%s;  // ", column->category_count ? "const char *" : "double ",
            inputs->identifiers[c]);
    encoding_print_string(out, column->name);
    fputc('\n', out);
  }
  fputs("};\n\n", out);
}

static void print_comparer(FILE *out, const char *name) {
  fprintf(out,
          "// ASCII letters match in either case.\n"
          "static int %s_is(const char *word, const char *category) {\n"
          "  for (; word && *word && *category; word++, category++) {\n"
          "    const int lower = *word | 32, is_letter = lower >= 'a' && lower <= 'z';\n"
          "    if (is_letter ? lower != (*category | 32) : *word != *category) return 0;\n"
          "  }\n"
          "  return word && *word == *category;\n"
          "}\n\n",
          name);
}

static utf8proc_int32_t change_case(utf8proc_int32_t letter, void *way) {
  return *(int *)way == 0   ? letter
         : *(int *)way == 1 ? utf8proc_tolower(letter)
                            : utf8proc_toupper(letter);
}

static bool is_among(const char *word, const char *const *words, size_t count) {
  while (count && (!words[count - 1] || strcasecmp(words[count - 1], word) != 0)) count--;
  return count > 0;
}

// The function knows only ASCII's letters, so other scripts' cases and forms are spelled out.
static void print_spellings(FILE *out, const char *category, const EncodedColumn *column,
                            const char *field, const char *name) {
  enum { CASES = 3, SPELLINGS = 1 + 2 * CASES };
  const char *spellings[SPELLINGS] = {category};
  for (int i = 0; i < SPELLINGS; i++) {
    int way = i % CASES;
    if (i > 0) {
      utf8proc_map_custom((const utf8proc_uint8_t *)category, 0, (utf8proc_uint8_t **)&spellings[i],
                          UTF8PROC_NULLTERM | (i > CASES ? UTF8PROC_DECOMPOSE : UTF8PROC_COMPOSE),
                          change_case, &way);
    }
    if (i > 0 && (!spellings[i] || is_among(spellings[i], spellings, i) ||
                  is_among(spellings[i], column->categories, column->category_count))) {
      continue;
    }
    fprintf(out, "%s%s_is(row->%s, ", i ? " ||\n      " : "", name, field);
    print_literal(out, spellings[i]);
    fputc(')', out);
  }
  for (int i = 1; i < SPELLINGS; i++) free((void *)spellings[i]);
}

static void print_test(FILE *out, const FeatureTest *test, const EncodedColumn *column,
                       const char *field, const char *name) {
  if (test->kind == TEST_AT_LEAST) {
    fprintf(out, "row->%s >= ", field);
    chips_print_number(out, test->bound);
  } else if (test->kind == TEST_IS) {
    print_spellings(out, test->category, column, field, name);
  } else {
    fprintf(out, column->category_count ? "!row->%s || !*row->%s" : "row->%s != row->%s", field,
            field);
  }
}

static void print_raw_function(FILE *out, const gg_chip *chip, const RawInputs *inputs,
                               const char *name) {
  const Encoding *encoding = chip->encoding;
  bool compares_words = false;
  for (size_t f = 0; f < encoding->count; f++) compares_words |= encoding->tests[f].kind == TEST_IS;
  if (compares_words) print_comparer(out, name);
  fprintf(out, "const char *const %s_classes[%u] = {", name, chip->classes);
  for (uint32_t c = 0; c < chip->classes; c++) {
    fputs(c ? ", " : "", out);
    print_literal(out, encoding->classes[c]);
  }
  fprintf(out, "};\n\nint %s(const struct %s_row *row) {\n  unsigned char f[%u];\n", name, name,
          chip->features);
  for (size_t c = 0; c < inputs->list.count; c++) {
    const EncodedColumn *column = &inputs->list.columns[c];
    for (size_t i = 0; i < column->test_count; i++) {
      fprintf(out, "  f[%u] = ", column->tests[i]);
      print_test(out, &encoding->tests[column->tests[i]], column, inputs->identifiers[c], name);
      fputs(";\n", out);
    }
  }
  fputs("  (void)f;\n", out);
  export_logic(out, chip, &C_DIALECT);
  fputs("}\n", out);
}

bool export_c_raw(FILE *out, const gg_chip *chip, const char *name) {
  RawInputs inputs;
  bool ok = raw_inputs_of(chip, &inputs);
  if (ok) {
    export_legend(out, chip, "//", false);
    print_row_type(out, &inputs, name);
    print_raw_function(out, chip, &inputs, name);
  }
  raw_inputs_clear(&inputs);
  return ok;
}
