// The tree of accesses against a plain list, and the overlap of pitched ranges against their bytes.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "run/rules/race/access_tree.h"

enum { SPACE = 400, ADDED = 300 };

static Access random_range(GRand *random) {
  uint32_t width = g_rand_int_range(random, 1, 9), rows = g_rand_int_range(random, 1, 6);
  uint32_t pitch = rows > 1 ? width + g_rand_int_range(random, 1, 12) : 0;
  return (Access){exact_touch(g_rand_int_range(random, 1, SPACE), TOUCH_WRITE),
                  (rows - 1) * pitch + width, .width = pitch ? width : 0, .pitch = pitch};
}

static bool holds(const Access *range, uint64_t byte) {
  uint64_t offset = byte - range->touch.address;
  return offset < range->bytes && (!range->pitch || offset % range->pitch < range->width);
}

static void ranges_meet_where_a_byte_is_shared(G_GNUC_UNUSED void **state) {
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  int interleaved = 0;
  for (int round = 0; round < 40000; round++) {
    Access a = random_range(random), b = random_range(random);
    bool shared = false;
    for (uint64_t byte = a.touch.address; byte < access_end(&a); byte++)
      shared |= holds(&a, byte) && holds(&b, byte);
    assert_int_equal(accesses_overlap(&a, &b, NULL), shared ? MEET : APART);
    interleaved += !shared && a.touch.address < access_end(&b) && b.touch.address < access_end(&a);
  }
  assert_true(interleaved > 100);
}

static void add_tick(void *sum, const Access *access) {
  *(uint64_t *)sum += hash_mix(0, access->epoch.tick);
}

static bool matches(const Access *access, AccessFilter filter) {
  return access->touch.address < filter.end && access_end(access) > filter.start &&
         access->epoch.tick > filter.after && access->epoch.tick <= filter.until;
}

static void the_tree_agrees_with_a_list(G_GNUC_UNUSED void **state) {
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  for (int round = 0; round < 60; round++) {
    AccessTree tree = {0};
    Access list[ADDED];  // one that is gone has tick 0
    for (uint32_t n = 0; n < ADDED; n++) {
      list[n] = n % 5 == 4 ? list[g_rand_int_range(random, 0, (int)n)] : random_range(random);
      list[n].epoch.tick = n + 1;
      access_tree_add(&tree, &list[n]);
      uint64_t start = g_rand_int_range(random, 0, SPACE), expected = 0, found = 0;
      AccessFilter filter = {start, start + g_rand_int_range(random, 1, 60),
                             g_rand_int_range(random, 0, (int)n + 1),
                             g_rand_int_range(random, 0, 2 * ADDED)};
      for (Access *each = list; each <= list + n; each++) {
        if (each < list + n && each->touch.address == list[n].touch.address &&
            access_pattern(each) == access_pattern(&list[n]))
          each->epoch.tick = 0;
        if (matches(each, filter)) add_tick(&expected, each);
        if (matches(each, filter) && n % 7 == 0 && each < list + n) each->epoch.tick = 0;
      }
      access_tree_visit(&tree, filter, add_tick, &found);
      assert_int_equal(found, expected);
      filter.until = MIN(filter.until, n);
      if (n % 7 == 0) access_tree_remove(&tree, filter);
    }
    access_tree_remove(&tree, (AccessFilter){0, UINT64_MAX, 0, UINT32_MAX});
    assert_int_equal(tree.count, 0);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(ranges_meet_where_a_byte_is_shared),
                                     cmocka_unit_test(the_tree_agrees_with_a_list)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
