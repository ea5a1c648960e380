#include <string.h>

#include "report/escape.h"
#include "testing.h"

static void assert_escapes(void (*append)(GString *, const char *), const char *text,
                           const char *expected) {
  g_autoptr(GString) out = g_string_new("");
  append(out, text);
  assert_string_equal(out->str, expected);
}

TEST(a_terminal_gets_no_control_characters) {
  assert_escapes(append_terminal_text, "a\033[2J\tb\n\xC2\x9B\xE2\x80\xAEé\xFF", "a�[2J b���é�");
  assert_escapes(append_terminal_lines, "a\nb\r", "a\nb�");
  assert_escapes(append_terminal_text, NULL, "");
}

TEST(html_gets_no_markup) {
  assert_escapes(append_html_text, "<a b=\"c\" d='e'>&\n",
                 "&lt;a b=&quot;c&quot; d=&#39;e&#39;&gt;&amp;\n");
  assert_escapes(append_json_string, "</script>", "\"\\u003c/script>\"");
}

TEST(json_strings_read_back_as_jansson_would_write_them) {
  static const char *const pieces[] = {"a", "\"", "\\",   "\n",       "\x01", "\x7F",
                                       "é", "😀",  "\xFF", "\xE2\x80", "<",    "\xC0"};
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  for (int round = 0; round < 2000; round++) {
    g_autoptr(GString) text = g_string_new("");
    for (int i = g_rand_int_range(random, 0, 8); i > 0; i--) {
      g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
    }
    g_autoptr(GString) out = g_string_new("");
    append_json_string(out, text->str);
    json_auto_t *read = json_loads(out->str, JSON_DECODE_ANY, NULL);
    json_auto_t *expected = json_text(text->str);
    assert_true(json_equal(read, expected));
  }
}

TEST(integers_print_as_with_printf) {
  const int64_t values[] = {0, 7, -1, 1000, INT64_MAX, INT64_MIN};
  for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
    g_autoptr(GString) out = g_string_new("");
    g_autofree char *expected = g_strdup_printf("%" G_GINT64_FORMAT, values[i]);
    append_integer(out, values[i]);
    assert_string_equal(out->str, expected);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_terminal_gets_no_control_characters),
      cmocka_unit_test(html_gets_no_markup),
      cmocka_unit_test(json_strings_read_back_as_jansson_would_write_them),
      cmocka_unit_test(integers_print_as_with_printf),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
