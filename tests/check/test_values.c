// The laws that make the analysis independent of order, over all triples of some varied values.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "check/knowledge/api.h"

enum { VALUE_COUNT = 48 };

static Value some_value(GRand *chance) {
  Value value = value_of(g_rand_int_range(chance, KIND_UNKNOWN, KIND_OBJECT + 1));
  if (g_rand_boolean(chance)) {
    value = value_array(g_rand_int_range(chance, LIBRARY_TORCH, LIBRARY_NUMPY + 1),
                        g_rand_int_range(chance, PLACE_UNKNOWN, PLACE_DEVICE + 1));
    value.rank = g_rand_int_range(chance, 0, RANK_UNKNOWN + 1);
    value.unsure = g_rand_boolean(chance);
    value.mask = g_rand_boolean(chance);
  }
  value.constant =
      value.kind == KIND_NUMBER ? g_rand_int_range(chance, CONSTANT_FALSE, CONSTANT_TRUE + 1) : 0;
  value.marks = g_rand_int_range(chance, 0, 4);
  value.sort = g_rand_int_range(chance, 0, SORT_COUNT);
  return g_rand_int_range(chance, 0, 4) ? value : value_list_of(value);
}

static ValueSet set_of(Value value) {
  ValueSet set = {0};
  value_set_add(&set, value);
  return set;
}

static ValueSet united(ValueSet a, ValueSet b) {
  return value_set_union(a, &b);
}

static void assert_same(ValueSet a, ValueSet b) {
  assert_memory_equal(&a, &b, sizeof a);
}

static void union_is_a_join(G_GNUC_UNUSED void **state) {
  g_autoptr(GRand) chance = g_rand_new_with_seed(1);
  Value values[VALUE_COUNT] = {value_of(KIND_NOTHING), {.constant = CONSTANT_NONE}};
  for (int i = 2; i < VALUE_COUNT; i++) values[i] = some_value(chance);
  for (int i = 0; i < VALUE_COUNT; i++) {
    ValueSet a = set_of(values[i]);
    assert_same(united(a, a), a);
    assert_same(united(a, (ValueSet){0}), a);
    assert_int_equal(value_bits(value_set_read(&a)), value_bits(values[i]));
    for (int j = 0; j < VALUE_COUNT; j++) {
      ValueSet b = set_of(values[j]);
      assert_same(united(a, b), united(b, a));
      assert_int_equal(value_bits(value_either(values[i], values[j])),
                       value_bits(value_either(values[j], values[i])));
      for (int k = 0; k < VALUE_COUNT; k++) {
        ValueSet added = united(b, a);
        value_set_add(&added, values[k]);
        assert_same(added, united(a, united(b, set_of(values[k]))));
      }
    }
  }
}

static void one_caller_on_the_device_is_enough(G_GNUC_UNUSED void **state) {
  ValueSet both = united(set_of(value_array(LIBRARY_TORCH, PLACE_HOST)),
                         set_of(value_array(LIBRARY_TORCH, PLACE_DEVICE)));
  assert_int_equal(value_set_read(&both).place, PLACE_UNKNOWN);
  assert_int_equal(value_set_read_any(&both).place, PLACE_LIKELY_DEVICE);
}

static void sorts_that_meet_make_no_third(G_GNUC_UNUSED void **state) {
  Value a = value_of(KIND_MODULE), b = a;
  for (a.sort = 0; a.sort < SORT_COUNT; a.sort++) {
    for (b.sort = a.sort; b.sort < SORT_COUNT; b.sort++)
      assert_int_equal(value_either(a, b).sort, a.sort ?: b.sort);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(union_is_a_join),
                                     cmocka_unit_test(sorts_that_meet_make_no_third),
                                     cmocka_unit_test(one_caller_on_the_device_is_enough)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
