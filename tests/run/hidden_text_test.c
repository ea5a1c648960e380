#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#include <glib.h>

#include "report/hidden_text.h"

static char *hide(const char *path, const char *text) {
  char *copy = g_strdup(text);
  source_hide_text(copy, strlen(copy), path);
  return copy;
}

static void assert_lines_match(const char *hidden, const char *text) {
  g_auto(GStrv) own = g_strsplit(hidden, "\n", -1), lines = g_strsplit(text, "\n", -1);
  assert_int_equal(g_strv_length(own), g_strv_length(lines));
  for (int i = 0; own[i]; i++) {
    assert_int_equal(strlen(own[i]), strlen(lines[i]));
    if (!hidden_line_matches(own[i], lines[i])) fail_msg("%s is not from %s", own[i], lines[i]);
  }
}

static void no_secret_stays(G_GNUC_UNUSED void **state) {
  static const char *const CASES[][2] = {
      {"a.py", "x = 'KEY' \"K\\\"KEY\" '''a\nKEY''' # it's KEY\nrest()"},
      {"a.py", "x = 'a\\\r\nKEY'\r\nrest()"},
      {"a.cu", "f(/* it's\nKEY */ \"KEY\", '\"', 1'000, \"it's KEY\"); // KEY\nrest()"},
      {"a.cpp", "s = R\"x(a\"\nKEY)\" KEY)x\"; t = R\"(\\)\"; u = \"KEY\";\nrest()"},
      {"a.rs", "let s: &'a str = \"it's\nKEY\"; let t = r#\"a\"KEY\"#;\nrest()"},
      {"a.go", "s := `a\nKEY`\nrest()"},
      {"a.F90", "s = 'KEY' ! KEY\nrest()"},
  };
  for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
    g_autofree char *hidden = hide(CASES[i][0], CASES[i][1]);
    assert_null(strstr(hidden, "KEY"));
    assert_true(g_str_has_suffix(hidden, "\nrest()"));
    assert_lines_match(hidden, CASES[i][1]);
  }
}

static void other_code_does_not_match(G_GNUC_UNUSED void **state) {
  assert_true(hidden_line_matches("  f('***',  a*b)   ", "f('abc', a * b)  # why"));
  assert_false(hidden_line_matches("f('***', a*b)", "f('abc', a+c*b)"));
  assert_false(hidden_line_matches("f('***')", "f('abc').item()"));
  assert_false(hidden_line_matches("a", "a != b"));
  assert_false(hidden_line_matches("", "a"));
}

static void any_text_keeps_its_lines(G_GNUC_UNUSED void **state) {
  static const char LETTERS[] = "\"\"''`\\/*#!Rr() a\n\r\xc3";
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  for (int round = 0; round < 3000; round++) {
    int size = g_rand_int_range(random, 0, 24);
    g_autofree char *text = g_malloc0(size + 1);
    for (int i = 0; i < size; i++)
      text[i] = LETTERS[g_rand_int_range(random, 0, sizeof LETTERS - 1)];
    g_autofree char *hidden = hide(round % 2 ? "a.py" : "a.cpp", text);
    assert_int_equal(strlen(hidden), size);
    for (int i = 0; i < size; i++) assert_int_equal(hidden[i] == '\n', text[i] == '\n');
    if (!strpbrk(text, "\n\xc3")) assert_true(hidden_line_matches(text, text));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(no_secret_stays),
                                     cmocka_unit_test(other_code_does_not_match),
                                     cmocka_unit_test(any_text_keeps_its_lines)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
