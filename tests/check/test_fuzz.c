// Checks seeded mutations of the fixtures. Whatever the text, a finding must lie inside it.
// GG_FUZZ_ROUNDS asks for a longer run.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <stdlib.h>

#include "check/check.h"

static const char *const PIECES[] = {
    "(",      ")",     "[",     "]",    "{", "}", ".",    ",",           ":",
    "::",     "=",     "\n",    "\"",   "*", "&", "<<<",  "!",           " if ",
    " else ", " for ", " not ", "self", "#", "<", "\xff", "# gpu-hot\n", "// gpu-cold\n"};

static void mutate(GString *text, GRand *chance) {
  size_t at = g_rand_int_range(chance, 0, (int)text->len),
         from = g_rand_int_range(chance, 0, (int)text->len);
  size_t size = g_rand_int_range(chance, 1, 24);
  g_autofree char *piece = g_strndup(text->str + from, size);
  switch (g_rand_int_range(chance, 0, 3)) {
    case 0:
      g_string_erase(text, (gssize)at, (gssize)MIN(size, text->len - at - 1));
      break;
    case 1:
      g_string_insert(text, (gssize)at, piece);
      break;
    default:
      g_string_insert(text, (gssize)at, PIECES[from % G_N_ELEMENTS(PIECES)]);
  }
}

static size_t check_text(const char *name, const GString *text) {
  // An exact copy, so that reading past the end is caught.
  g_autoptr(GBytes) content = g_bytes_new(text->str, text->len);
  CheckFile file = {(char *)name, content, .reported = true, .listed_hot = text->len % 2};
  CheckRequest request = {"/project", &file, 1, .infer = true, .jobs = 1};
  g_autoptr(Report) report = report_new("check");
  CheckOutcome outcome;
  assert_true(check_project(&request, report, &outcome, NULL));
  check_outcome_clear(&outcome);

  int lines = 1;
  for (size_t i = 0; i < text->len; i++) lines += text->str[i] == '\n';
  for (guint i = 0; i < report->findings->len; i++) {
    const Finding *finding = g_ptr_array_index(report->findings, i);
    assert_in_range(finding->line, 1, finding->end_line);
    assert_in_range(finding->end_line, 1, lines);
    assert_true(g_utf8_validate(finding->message, -1, NULL));
  }
  return report->findings->len;
}

static void mutated_source_is_checked(G_GNUC_UNUSED void **state) {
  const char *asked = getenv("GG_FUZZ_ROUNDS");
  long rounds = asked ? strtol(asked, NULL, 10) : 100;
  size_t findings = 0;
  g_autoptr(GDir) fixtures = g_dir_open("fixtures", 0, NULL);
  for (const char *name; (name = g_dir_read_name(fixtures));) {
    g_autofree char *path = g_build_filename("fixtures", name, NULL), *original = NULL;
    if (!g_file_get_contents(path, &original, NULL, NULL)) continue;
    g_autoptr(GRand) chance = g_rand_new_with_seed(g_str_hash(name));
    for (long round = 0; round < rounds; round++) {
      g_autoptr(GString) text = g_string_new(original);
      for (long i = 0; i <= round % 40; i++) mutate(text, chance);
      findings += check_text(name, text);
    }
  }
  assert_true(findings > 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(mutated_source_is_checked)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
