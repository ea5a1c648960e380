// A C function, of the features or of the columns' values. It includes no header.
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <utf8proc.h>

#include "chips/data/table.h"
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
          "\n// A missing number is NaN, and a missing word is a null pointer, \"\" or such as "
          "\"NA\".\nstruct "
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
          "// ASCII letters match in either case, and blanks around the word do not count.\n"
          "static int %s_is(const char *word, const char *category) {\n"
          "  if (!word) return 0;\n"
          "  while (*word == ' ' || (*word >= '\\t' && *word <= '\\r')) word++;\n"
          "  for (; *category; word++, category++) {\n"
          "    const int lower = *word | 32, is_letter = lower >= 'a' && lower <= 'z';\n"
          "    if (is_letter ? lower != (*category | 32) : *word != *category) return 0;\n"
          "  }\n"
          "  while (*word == ' ' || (*word >= '\\t' && *word <= '\\r')) word++;\n"
          "  return !*word;\n"
          "}\n\n",
          name);
}

static void print_missing_finder(FILE *out, const char *name) {
  fprintf(out, "static int %s_missing(const char *word) {\n  return !word", name);
  for (const char *const *word = MISSING_WORDS; *word; word++) {
    fprintf(out, " ||\n      %s_is(word, ", name);
    print_literal(out, *word);
    fputc(')', out);
  }
  fputs(";\n}\n\n", out);
}

typedef enum { CASE_KEPT, CASE_LOWER, CASE_UPPER, CASE_TITLE, CASE_FOLDED, CASES } LetterCase;

// Returns NULL if the word is not UTF-8.
static char *change_case(const char *word, LetterCase way) {
  enum { LONGEST_LETTER = 4 };
  utf8proc_uint8_t *changed = calloc(strlen(word) + 1, LONGEST_LETTER), *at = changed;
  for (utf8proc_int32_t letter = ' '; changed && *word;) {
    bool upper = way == CASE_UPPER || (way == CASE_TITLE && (letter == ' ' || letter == '-'));
    ptrdiff_t length = utf8proc_iterate((const utf8proc_uint8_t *)word, -1, &letter);
    if (length < 1) {
      free(changed);
      return NULL;
    }
    word += length;
    if (way != CASE_KEPT) letter = upper ? utf8proc_toupper(letter) : utf8proc_tolower(letter);
    at += utf8proc_encode_char(letter, at);
  }
  return (char *)changed;
}

static char *respell(const char *word, LetterCase way, utf8proc_option_t form) {
  char *changed = change_case(word, way);
  utf8proc_uint8_t *spelling = NULL;
  if (way == CASE_FOLDED) form |= UTF8PROC_CASEFOLD | UTF8PROC_COMPAT;
  if (changed)
    utf8proc_map((const utf8proc_uint8_t *)changed, 0, &spelling, UTF8PROC_NULLTERM | form);
  free(changed);
  return (char *)spelling;
}

// Takes a last full stop away, or adds one.
static char *toggle_stop(const char *word) {
  size_t length = strlen(word);
  if (length && word[length - 1] == '.') return strndup(word, length - 1);
  char *longer = NULL;
  return asprintf(&longer, "%s.", word) < 0 ? NULL : longer;
}

static bool is_among(const char *word, char *const *words, size_t count) {
  while (count && (!words[count - 1] || strcasecmp(words[count - 1], word) != 0)) count--;
  return count > 0;
}

// The function knows only ASCII's letters, so the other ways to write a category are spelled out:
// those that `predict`, which asks the same index, takes for it.
static void print_spellings(FILE *out, const char *category, const NameIndex *known,
                            const char *field, const char *name) {
  char *spellings[2 * (1 + 2 * CASES)] = {strdup(category)};
  size_t count = 1, printed = 0;
  for (LetterCase way = CASE_KEPT; way < CASES; way++) {
    spellings[count++] = respell(category, way, UTF8PROC_COMPOSE);
    spellings[count++] = respell(category, way, UTF8PROC_DECOMPOSE);
  }
  for (size_t i = 0; i < count; i++)
    spellings[count + i] = spellings[i] ? toggle_stop(spellings[i]) : NULL;
  int place = names_find(known, category);
  for (size_t i = 0; i < COUNT_OF(spellings); i++) {
    if (!spellings[i] || is_among(spellings[i], spellings, i) ||
        gg_chips_word_is_missing(spellings[i]) || names_find(known, spellings[i]) != place) {
      continue;
    }
    fprintf(out, "%s%s_is(row->%s, ", printed++ ? " ||\n      " : "", name, field);
    print_literal(out, spellings[i]);
    fputc(')', out);
  }
  if (!printed) fputc('0', out);
  for (size_t i = 0; i < COUNT_OF(spellings); i++) free(spellings[i]);
}

static void print_test(FILE *out, const FeatureTest *test, const NameIndex *known,
                       const char *field, const char *name) {
  if (test->kind == TEST_AT_LEAST) {
    fprintf(out, "row->%s >= ", field);
    chips_print_number(out, test->bound);
  } else if (test->kind == TEST_IS) {
    print_spellings(out, test->category, known, field, name);
  } else if (known->count) {
    fprintf(out, "%s_missing(row->%s)", name, field);
  } else {
    fprintf(out, "row->%s != row->%s", field, field);
  }
}

static bool print_column(FILE *out, const Encoding *encoding, const EncodedColumn *column,
                         const char *field, const char *name) {
  NameIndex known = {0};
  bool ok = !column->category_count ||
            names_index(&known, column->categories, column->category_count, NULL, NULL);
  for (size_t i = 0; ok && i < column->test_count; i++) {
    fprintf(out, "  f[%u] = ", column->tests[i]);
    print_test(out, &encoding->tests[column->tests[i]], &known, field, name);
    fputs(";\n", out);
  }
  names_clear(&known);
  return ok;
}

// Only those that are called, since compilers warn of the rest.
static void print_word_functions(FILE *out, const Encoding *encoding, const ColumnList *list,
                                 const char *name) {
  bool compares = false, finds_missing = false;
  for (const EncodedColumn *column = list->columns; column < list->columns + list->count;
       column++) {
    for (size_t i = 0; column->category_count && i < column->test_count; i++) {
      compares = true;
      finds_missing |= encoding->tests[column->tests[i]].kind == TEST_MISSING;
    }
  }
  if (compares) print_comparer(out, name);
  if (finds_missing) print_missing_finder(out, name);
}

static bool print_raw_function(FILE *out, const gg_chip *chip, const RawInputs *inputs,
                               const char *name) {
  const Encoding *encoding = chip->encoding;
  print_word_functions(out, encoding, &inputs->list, name);
  fprintf(out, "const char *const %s_classes[%u] = {", name, chip->classes);
  for (uint32_t c = 0; c < chip->classes; c++) {
    fputs(c ? ", " : "", out);
    print_literal(out, encoding->classes[c]);
  }
  fprintf(out, "};\n\nint %s(const struct %s_row *row) {\n  unsigned char f[%u];\n", name, name,
          chip->features);
  for (size_t c = 0; c < inputs->list.count; c++) {
    if (!print_column(out, encoding, &inputs->list.columns[c], inputs->identifiers[c], name))
      return false;
  }
  fputs("  (void)f;\n", out);
  export_logic(out, chip, &C_DIALECT);
  fputs("}\n", out);
  return true;
}

bool export_c_raw(FILE *out, const gg_chip *chip, const char *name) {
  RawInputs inputs;
  bool ok = raw_inputs_of(chip, &inputs);
  if (ok) {
    export_legend(out, chip, "//", false);
    print_row_type(out, &inputs, name);
    ok = print_raw_function(out, chip, &inputs, name);
  }
  raw_inputs_clear(&inputs);
  return ok;
}
