#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "check/knowledge/names.h"
#include "check/knowledge/value.h"
#include "check/outline/outline.h"

static void any_spelling_of_the_words_means_the_same(G_GNUC_UNUSED void **state) {
  static const char *const spellings[] = {"attention_mask", "attentionMask", "ATTENTION_MASK",
                                          "_mask2", "QKVMask"};
  for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
    assert_true(name_classes(spellings[i]) & NAMED(MASK));
  assert_false(name_classes("mask_token") & NAMED(MASK));
  assert_false(name_classes("bitmask") & NAMED(MASK));
  assert_false(name_classes("use_mask") & NAMED(MASK));
}

static void only_whole_words_make_a_path_cold(G_GNUC_UNUSED void **state) {
  const NameClasses cold = NAMED(COLD_FOLDER) | NAMED(COLD_FILE);
  g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  assert_true(path_classes("pkg/tests/helpers.py", folders) & cold);
  assert_true(path_classes("scripts/convert_weights.py", folders) & cold);
  assert_true(path_classes("kernel_test.cu", folders) & cold);
  assert_false(path_classes("latest/contest.py", folders) & cold);
  assert_false(path_classes("test.py", folders) & cold);
}

static Value random_value(GRand *chance) {
  Value value = value_array(LIBRARY_TORCH, g_rand_int_range(chance, 0, PLACE_DEVICE + 1));
  if (g_rand_boolean(chance)) value = value_of(g_rand_int_range(chance, KIND_NOTHING, KIND_ARRAY));
  return g_rand_int_range(chance, 0, 4) == 0 ? value_list_of(value) : value;
}

static bool is_known_on_device(Value value) {
  return value_is_sure_array(value) && value.place == PLACE_DEVICE;
}

// An error must never come from a value that may be something else.
static void either_of_two_is_known_only_if_both_are(G_GNUC_UNUSED void **state) {
  g_autoptr(GRand) chance = g_rand_new_with_seed(1);
  for (int i = 0; i < 10000; i++) {
    Value a = random_value(chance), b = random_value(chance);
    if (a.kind == KIND_NOTHING || b.kind == KIND_NOTHING) continue;
    assert_int_equal(is_known_on_device(value_either(a, b)),
                     is_known_on_device(a) && is_known_on_device(b));
    assert_int_equal(value_either(a, b).place, value_either(b, a).place);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(any_spelling_of_the_words_means_the_same),
      cmocka_unit_test(only_whole_words_make_a_path_cold),
      cmocka_unit_test(either_of_two_is_known_only_if_both_are),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
