// The probe's hash table against an array, and its line-table readers against any bytes.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "probe/map.h"
#include "probe/python_lines.h"

static void map_agrees_with_an_array(void **state) {
  (void)state;
  enum { KEYS = 5000 };
  static uint64_t reference[KEYS];
  Map map = {0};
  unsigned seed = 1;
  for (int i = 0; i < 100000; i++) {
    uint64_t index = rand_r(&seed) % KEYS, key = (index + 1) << 32;
    assert_int_equal(map_get(&map, key), reference[index]);
    if (i % 3) assert_true(map_put(&map, key, reference[index] = rand_r(&seed) % 4));
  }
  map_clear(&map);
  assert_int_equal(map_get(&map, 1ULL << 32), 0);
}

static void line_tables_may_be_any_bytes(void **state) {
  (void)state;
  unsigned seed = 2;
  for (int i = 0; i < 20000; i++) {
    size_t size = 1 + rand_r(&seed) % 40;
    uint8_t *table = malloc(size);
    for (size_t at = 0; at < size; at++) table[at] = rand_r(&seed);
    LogPythonFrame frame = {0};
    locate_in_python_311(table, size, 10, rand_r(&seed) % 300, &frame);
    locate_in_python_310(table, size, 5000, rand_r(&seed) % 3000, &frame);
    assert_in_range(frame.line, 5000 - 20 * 127, 5000 + 20 * 127);
    free(table);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(map_agrees_with_an_array),
                                     cmocka_unit_test(line_tables_may_be_any_bytes)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
