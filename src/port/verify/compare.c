// Two runs agree if their output has the same checksum, or differs only in floating-point numbers
// that are within the tolerance. Integers and words must be equal.
#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "port/verify/workshop.h"
#include "report/files.h"

uint64_t output_checksum(const GString *output) {
  return XXH3_64bits(output->str, output->len);
}

typedef struct {
  double value;
  double last_place;  // what one unit in its last printed decimal is worth; 0 for an integer
  size_t size;
} Number;

static Number read_number(const char *text) {
  static const char digits[] = "0123456789";
  size_t sign = *text == '-', size = sign + strspn(text + sign, digits), decimals = 0;
  if (size == sign) return (Number){0};
  if (text[size] == '.' && g_ascii_isdigit(text[size + 1])) {
    decimals = strspn(text + size + 1, digits);
    size += 1 + decimals;
  }
  // Only with its sign is an exponent certain: 1e5 may be hexadecimal.
  bool has_exponent = (text[size] | 0x20) == 'e' && text[size + 1] &&
                      strchr("+-", text[size + 1]) && g_ascii_isdigit(text[size + 2]);
  double exponent = has_exponent ? (double)g_ascii_strtoll(text + size + 1, NULL, 10) : 0;
  if (has_exponent) size += 2 + strspn(text + size + 2, digits);
  g_autofree char *copy = g_strndup(text, size);
  return (Number){g_ascii_strtod(copy, NULL),
                  decimals || has_exponent ? pow(10, exponent - (double)decimals) : 0, size};
}

static bool numbers_agree(Number a, Number b, double tolerance) {
  if (!a.last_place && !b.last_place) return false;
  double largest = fmax(fabs(a.value), fabs(b.value));
  // Printing may round two close values apart. That is forgiven only in the fifth digit or later.
  double rounding = fmin(fmax(a.last_place, b.last_place) * 1.001, largest * 10 * tolerance);
  return fabs(a.value - b.value) <= fmax(largest * tolerance, rounding);
}

static bool lines_agree(const char *a, const char *b, double tolerance) {
  while (*a || *b) {
    Number x = read_number(a), y = read_number(b);
    if (x.size && y.size) {
      if ((x.size != y.size || memcmp(a, b, x.size) != 0) && !numbers_agree(x, y, tolerance))
        return false;
      a += x.size;
      b += y.size;
    } else if (*a++ != *b++) {
      return false;
    }
  }
  return true;
}

static GPtrArray *compared_lines(const Verifier *verifier, const GString *output) {
  g_autoptr(GPtrArray) all = text_lines(output->str, output->len);
  GPtrArray *kept = g_ptr_array_new_with_free_func(g_free);
  FOR_EACH(char, line, all) {
    if (!verifier->ignored || !g_regex_match(verifier->ignored, line, 0, NULL))
      g_ptr_array_add(kept, g_strdup(line));
  }
  return kept;
}

static char *compare_results(const Run *expected, const Run *actual, Comparison *how) {
  *how = expected->results ? BY_RESULTS : BY_NOTHING;
  return !expected->results || expected->results == actual->results
             ? NULL
             : g_strdup("it prints nothing, and its kernels give other bytes");
}

char *compare_runs(const Verifier *verifier, const Run *expected, const Run *actual,
                   Comparison *how) {
  if (expected->exit_code != actual->exit_code) {
    return g_strdup_printf("its exit status is %d, not %d", actual->exit_code, expected->exit_code);
  }
  g_autoptr(GPtrArray) wanted = compared_lines(verifier, expected->output);
  g_autoptr(GPtrArray) got = compared_lines(verifier, actual->output);
  if (!wanted->len && !got->len) return compare_results(expected, actual, how);
  *how = BY_CHECKSUM;
  if (g_string_equal(expected->output, actual->output)) return NULL;
  if (memchr(expected->output->str, 0, expected->output->len) ||
      memchr(actual->output->str, 0, actual->output->len)) {
    return g_strdup("its binary output has another checksum");
  }
  for (unsigned i = 0; i < MAX(wanted->len, got->len); i++) {
    if (i >= wanted->len || i >= got->len)
      return g_strdup_printf("it prints %u lines, not %u", got->len, wanted->len);
    const char *a = wanted->pdata[i], *b = got->pdata[i];
    if (strcmp(a, b) == 0) continue;
    if (!lines_agree(a, b, verifier->options->tolerance))
      return g_strdup_printf("line %u is '%.80s', not '%.80s'", i + 1, b, a);
    *how = BY_TOLERANCE;
  }
  return NULL;
}
