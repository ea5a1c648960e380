#include <string.h>

#include "syntax/edit.h"
#include "testing.h"

enum { MOST_LINES = 14 };

static Text text_of(const char *text) {
  return (Text){text, strlen(text)};
}

TEST(edits_apply_in_order_of_position) {
  g_autoptr(GArray) edits = edits_new();
  edits_add(edits, 2, 4, "X");
  edits_add(edits, 3, 5, "overlaps");
  edits_add(edits, 2, 2, "1");
  edits_add(edits, 2, 2, "2");
  edits_add(edits, 0, 1, "");
  g_autoptr(GString) result = edits_apply(edits, text_of("abcdef"));
  assert_string_equal(result->str, "b12Xef");
}

TEST(a_patch_has_context_and_marks_a_missing_newline) {
  g_autoptr(GString) patch = g_string_new("");
  diff_append_unified(patch, "f.py", text_of("a\n1\n2\n3\n4\n5\n6\n7\nz"),
                      text_of("1\n2\n3\n4\n5\n6\n7\ny\n"));
  assert_string_equal(patch->str,
                      "--- a/f.py\n+++ b/f.py\n@@ -1,4 +1,3 @@\n-a\n 1\n 2\n 3\n"
                      "@@ -6,4 +5,4 @@\n 5\n 6\n 7\n-z\n\\ No newline at end of file\n+y\n");
}

// Lines of one letter each.
static GString *random_lines(GRand *random) {
  GString *text = g_string_new("");
  for (int i = g_rand_int_range(random, 0, MOST_LINES + 1); i > 0; i--) {
    g_string_append_printf(text, "%c\n", 'a' + g_rand_int_range(random, 0, 5));
  }
  return text;
}

static size_t longest_common(const GString *a, const GString *b) {
  size_t best[MOST_LINES + 1][MOST_LINES + 1] = {0};
  for (size_t i = 0; i < a->len / 2; i++) {
    for (size_t j = 0; j < b->len / 2; j++) {
      best[i + 1][j + 1] =
          a->str[2 * i] == b->str[2 * j] ? best[i][j] + 1 : MAX(best[i][j + 1], best[i + 1][j]);
    }
  }
  return best[a->len / 2][b->len / 2];
}

TEST(a_diff_is_right_and_as_short_as_can_be) {
  g_autoptr(GRand) random = g_rand_new_with_seed(4);
  for (int round = 0; round < 5000; round++) {
    g_autoptr(GString) a = random_lines(random);
    g_autoptr(GString) b = random_lines(random);
    g_autoptr(GArray) changes = diff_lines(text_of(a->str), text_of(b->str));
    g_autoptr(GArray) edits = edits_new();
    size_t removed = 0;
    for (guint i = 0; i < changes->len; i++) {
      const LineChange *change = &g_array_index(changes, LineChange, i);
      g_autofree char *added = g_strndup(b->str + 2 * change->after, 2 * change->added);
      edits_add(edits, 2 * change->before, 2 * (change->before + change->removed), added);
      removed += change->removed;
    }
    g_autoptr(GString) patched = edits_apply(edits, text_of(a->str));
    assert_string_equal(patched->str, b->str);
    assert_int_equal(a->len / 2 - removed, longest_common(a, b));
  }
}

TEST(a_reversed_file_is_past_the_search_limit_and_still_adds_up) {
  g_autoptr(GString) a = g_string_new("");
  g_autoptr(GString) b = g_string_new("");
  for (int i = 0; i < 20000; i++) {
    g_string_append_printf(a, "%d\n", i);
    g_string_append_printf(b, "%d\n", 19999 - i);
  }
  g_autoptr(GArray) changes = diff_lines(text_of(a->str), text_of(b->str));
  assert_int_equal(changes->len, 1);
  assert_int_equal(g_array_index(changes, LineChange, 0).removed, 20000);
  assert_int_equal(g_array_index(changes, LineChange, 0).added, 20000);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(edits_apply_in_order_of_position),
      cmocka_unit_test(a_patch_has_context_and_marks_a_missing_newline),
      cmocka_unit_test(a_diff_is_right_and_as_short_as_can_be),
      cmocka_unit_test(a_reversed_file_is_past_the_search_limit_and_still_adds_up),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
