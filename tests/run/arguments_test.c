// The probe's scan of kernel arguments, against a plain one, on random layouts.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#include <glib.h>

#include "probe/hook_support.h"

enum { MAX_COUNT = 12, MAX_SIZE = 200, ALLOCATED = 1 << 24 };
static const uint64_t base = 0x7f0000000000;

static struct {
  size_t count, offsets[MAX_COUNT], sizes[MAX_COUNT], end;
  uint8_t bytes[MAX_COUNT * (MAX_SIZE + 8)];
} kernel;
static ParameterBuffer logged;

static int get_name(const char **name, G_GNUC_UNUSED void *function) {
  *name = "kernel";
  return 0;
}

static int get_parameter(G_GNUC_UNUSED void *function, size_t index, size_t *offset, size_t *size) {
  if (index == kernel.count) return 1;
  *offset = kernel.offsets[index];
  *size = kernel.sizes[index];
  return 0;
}

// What arguments.c needs of the rest of the probe.
void *driver_symbol(const char *symbol) {
  return strcmp(symbol, "cuFuncGetName") == 0 ? (void *)get_name : (void *)get_parameter;
}
uint32_t log_string(G_GNUC_UNUSED const char *text) {
  return 1;
}
void log_write(G_GNUC_UNUSED uint8_t type, G_GNUC_UNUSED const void *payload,
               G_GNUC_UNUSED size_t size) {}
uint32_t images_save_for(G_GNUC_UNUSED uint64_t function, G_GNUC_UNUSED bool in_library) {
  return 0;
}
bool parameters_seen(G_GNUC_UNUSED uint64_t key) {
  return false;
}
bool parameters_afford(G_GNUC_UNUSED size_t bytes, G_GNUC_UNUSED _Atomic uint32_t *kernel_sets) {
  return true;
}
void parameters_log(const ParameterBuffer *set, size_t bytes) {
  assert_int_equal(bytes, kernel.end);
  memcpy(&logged, set, sizeof(LogParameters) + bytes);
}
void parameters_forget(void) {}
void call_foresee(G_GNUC_UNUSED Ahead what, G_GNUC_UNUSED const void *address) {}
void *call_attach_begin(G_GNUC_UNUSED size_t size) {
  return NULL;
}
void call_attach_end(G_GNUC_UNUSED uint8_t type, G_GNUC_UNUSED size_t size) {}

static void make_kernel(GRand *random) {
  kernel.count = g_rand_int_range(random, 0, MAX_COUNT);
  kernel.end = 0;
  int largest = g_rand_boolean(random) ? 20 : MAX_SIZE;
  for (size_t i = 0; i < kernel.count; i++) {
    size_t alignment = 1U << g_rand_int_range(random, 0, 4);
    kernel.offsets[i] = (kernel.end + alignment - 1) / alignment * alignment;
    kernel.sizes[i] = g_rand_int_range(random, 1, largest);
    kernel.end = kernel.offsets[i] + kernel.sizes[i];
  }
  for (size_t at = 0; at < kernel.end; at += 8) {
    uint64_t small = g_rand_int_range(random, 0, ALLOCATED);
    uint64_t words[] = {base + small, base + 4 * ALLOCATED, 0, 0, small, small << 32, ~small};
    memcpy(kernel.bytes + at, &words[g_rand_int_range(random, 0, G_N_ELEMENTS(words))], 8);
  }
}

static size_t scan_plainly(LogArgument *words) {
  size_t count = 0;
  for (size_t i = 0; i < kernel.count; i++) {
    size_t end = kernel.offsets[i] + kernel.sizes[i];
    for (size_t at = (kernel.offsets[i] + 3) / 4 * 4; at + 4 <= end; at += 4) {
      uint64_t word;
      memcpy(&word, kernel.bytes + at, sizeof word);
      if (at % 8 == 0 && at + 8 <= end && word - base < ALLOCATED) {
        words[count++] = (LogArgument){word, at, true};
        at += 4;
      } else if ((uint32_t)word && kernel.end <= SMALL_PARAMETERS) {
        words[count++] = (LogArgument){(uint32_t)word, at, false};
      }
    }
  }
  return count;
}

static void assert_nothing_is_lost(const LogArgument *words, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (!words[i].is_pointer) continue;
    assert_memory_equal(logged.bytes + words[i].offset, &(uint64_t){0}, 8);
    memcpy(logged.bytes + words[i].offset, &(uint64_t){words[i].value}, 8);
  }
  for (size_t i = 0; i < kernel.count; i++)
    assert_memory_equal(logged.bytes + kernel.offsets[i], kernel.bytes + kernel.offsets[i],
                        kernel.sizes[i]);
}

// One changed byte changes the key, unless it is a pointer's before and after.
static void assert_key_follows_scalars(uint64_t function, void **params, GRand *random) {
  ParameterBuffer before = logged;
  size_t which = g_rand_int_range(random, 0, (int)kernel.count);
  ((uint8_t *)params[which])[g_rand_int_range(random, 0, (int)kernel.sizes[which])]++;
  ArgumentBuffer found;
  arguments_collect(&found, function, &before.geometry, params, NULL);
  assert_int_equal(logged.key == before.key, memcmp(logged.bytes, before.bytes, kernel.end) == 0);
}

static void agrees_with_a_plain_scan(G_GNUC_UNUSED void **state) {
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  arguments_after(
      &(ProbeCall){.record = {.head.op = OP_ALLOC, .dst = base, .bytes = ALLOCATED - 1}});
  for (uint64_t function = 1; function <= 3000; function++) {
    make_kernel(random);
    LogArgument expected[MAX_ARGUMENT_WORDS];
    size_t size = scan_plainly(expected) * sizeof *expected;
    void *params[MAX_COUNT], *extra[] = {as_pointer(1), kernel.bytes, NULL};
    for (size_t i = 0; i < kernel.count; i++) params[i] = kernel.bytes + kernel.offsets[i];
    for (int packed = 0; packed < 2; packed++) {
      ArgumentBuffer found;
      assert_int_equal(arguments_collect(&found, function, &(LogGeometry){{1, 1, 1}, {1, 1, 1}},
                                         packed ? NULL : params, extra),
                       sizeof(LogArguments) + size + (kernel.count ? sizeof *expected : 0));
      assert_int_equal(found.kernel, function);
      assert_memory_equal(found.words, expected, size);
      assert_nothing_is_lost(expected, size / sizeof *expected);
    }
    ArgumentBuffer again;
    arguments_collect(&again, function, &logged.geometry, params, NULL);
    if (kernel.count) assert_key_follows_scalars(function, params, random);
  }
}

static void a_packed_buffer_is_read_only_to_its_end(G_GNUC_UNUSED void **state) {
  kernel.count = 1;
  kernel.offsets[0] = 0;
  kernel.end = kernel.sizes[0] = 1024;
  for (size_t at = 0; at < kernel.end; at += 8) memcpy(kernel.bytes + at, &base, 8);
  size_t size = 44;
  void *extra[] = {as_pointer(1), kernel.bytes, as_pointer(2), &size, NULL};
  ArgumentBuffer found;
  assert_int_equal(
      arguments_collect(&found, 9999, &(LogGeometry){{1, 1, 1}, {1, 1, 1}}, NULL, extra),
      sizeof(LogArguments) + (5 + 1) * sizeof(LogArgument));
  assert_memory_equal(logged.bytes + size, &(uint64_t){0}, 8);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_a_plain_scan),
                                     cmocka_unit_test(a_packed_buffer_is_read_only_to_its_end)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
