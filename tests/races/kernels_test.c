// Reads and writes, from mangled names and from the machine code of kernels.cu. KERNEL_IMAGES is
// that file built for several chips and packed in several ways.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "report/files.h"
#include "run/symbols/kernel/emulate/emulate.h"
#include "run/symbols/kernel/image.h"
#include "run/symbols/kernel/pointer_use.h"
#include "run/symbols/kernel/signature.h"

static char *image_paths[] = {KERNEL_IMAGES NULL};

// A letter for each pointer: Read, Atomic, Write, ? or - for unused. Lower case is only likely, and
// + follows if `n` is added to the pointer.
static const struct {
  const char *name, *uses;
} expectations[] = {
    {"copy", "RW-"},
    {"grid_stride", "RRW"},
    {"row_stride", "R-W"},
    {"offset", "RW+-"},
    {"atomic", "RA-"},
    {"either_output", "Rww"},
    {"scatter", "RRw"},
    {"aligned_like_input", "RW-"},
    {"branches", "RRW"},
    {"one_field", "RW-"},
    {"through_shared_memory", "RW-"},
};

static const LogArgument words[] = {{0x7f0000000000, 0, true},
                                    {0x7f0000100000, 8, true},
                                    {0x7f0000200000, 16, true},
                                    {5, 24, false}};
static const Arguments arguments = {.count = G_N_ELEMENTS(words), .words = words};

static bool wanted[SASS_WORDS];

static char *describe(const SassCode *code, const uint8_t *declared, PointerUse *uses) {
  g_autoptr(SassTrace) trace = code ? sass_trace(code, wanted) : NULL;
  pointer_uses(trace, arguments, declared, uses);
  GString *text = g_string_new(NULL);
  for (int i = 0; i < 3; i++) {
    g_string_append_c(text, (uses[i].touch.certain ? "-?RAW" : "-?raw")[uses[i].touch.kind]);
    if (uses[i].added_to) g_string_append_c(text, '+');
  }
  return g_string_free(text, FALSE);
}

static void need_images(void) {
  if (*image_paths) return;
  print_message("nvcc is missing, so there is no machine code to read\n");
  skip();
}

static void code_tells_reads_from_writes(G_GNUC_UNUSED void **state) {
  need_images();
  for (char **path = image_paths; *path; path++) {
    g_autoptr(GBytes) contents = file_read(*path, NULL);
    g_autoptr(Image) image = image_new(contents);
    for (size_t i = 0; i < G_N_ELEMENTS(expectations); i++) {
      const SassCode *code = image_kernel(image, expectations[i].name);
      assert_non_null(code);
      PointerUse uses[4];
      g_autofree char *found = describe(code, (uint8_t[4]){0}, uses);
      if (!g_str_equal(found, expectations[i].uses))
        fail_msg("%s in %s: %s, not %s", expectations[i].name, *path, found, expectations[i].uses);
      bool narrow = g_str_equal(expectations[i].name, "one_field");
      assert_int_equal(uses[1].touch.first, narrow ? 12 : 0);
    }
  }
}

static void code_shows_flags(G_GNUC_UNUSED void **state) {
  enum { SPINS = FLAG_AWAITED | FLAG_MAY_BE_AWAITED, TELLS = FLAG_FOR_HOST | FLAG_STORED_FOR_HOST };
  static const struct {
    const char *name;
    unsigned has, lacks;
  } kernels[] = {
      {"awaits_volatile", SPINS, TELLS | FLAG_ONLY_AWAITED},
      {"awaits_acquire", SPINS, TELLS | FLAG_ONLY_AWAITED},
      {"awaits_atomic", SPINS, TELLS | FLAG_ONLY_AWAITED},
      {"only_awaits", SPINS | FLAG_ONLY_AWAITED, TELLS},
      {"awaits_several", FLAG_MAY_BE_AWAITED, TELLS},
      {"awaits_with_fences", FLAG_MAY_BE_AWAITED, TELLS},
      {"works_while_it_waits", FLAG_MAY_BE_AWAITED, TELLS},
      {"awaits_through_a_call", FLAG_MAY_BE_AWAITED, TELLS},
      {"tells_host", TELLS, SPINS},
      {"sets_a_flag", FLAG_STORED_FOR_HOST, SPINS | FLAG_FOR_HOST},
      {"streams_past_the_cache", 0, FLAG_AWAITED | TELLS},
  };
  need_images();
  for (char **path = image_paths; *path; path++) {
    g_autoptr(GBytes) contents = file_read(*path, NULL);
    g_autoptr(Image) image = image_new(contents);
    for (size_t i = 0; i < G_N_ELEMENTS(kernels); i++) {
      unsigned uses = sass_flag_uses(image_kernel(image, kernels[i].name));
      if ((uses & kernels[i].has) != kernels[i].has || uses & kernels[i].lacks)
        fail_msg("%s in %s: %#x", kernels[i].name, *path, uses);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(expectations); i++)
      assert_int_equal(sass_flag_uses(image_kernel(image, expectations[i].name)), 0);
  }
}

static bool launch_may_wait(const SassCode *code, uint32_t blocks, int n) {
  static const uint16_t pointers[7] = {[1] = 1, [3] = 2, [5] = 3};
  const uint32_t parameters[7] = {0, 0x7f00, 0, 0x7f01, 0, 0x7f02, n};
  bool words_read[7];
  EmulatedLaunch launch = {code,
                           {{blocks, 1, 1}, {64, 1, 1}},
                           (const uint8_t *)parameters,
                           sizeof parameters,
                           pointers,
                           words_read};
  g_autofree bool *reached = g_new0(bool, code->size);
  assert_false(emulate_all_threads(&launch, 1000000, reached).incomplete);
  return sass_flag_uses_among(code, reached) & FLAG_MAY_BE_AWAITED;
}

static void arguments_decide_whether_a_launch_waits(G_GNUC_UNUSED void **state) {
  static const struct {
    const char *name;
    uint32_t blocks;
    int n;
    bool waits;
  } launches[] = {
      {"awaits_volatile", 1, 1, true},
      {"awaits_acquire", 1, 1, true},
      {"awaits_atomic", 1, 1, true},
      {"only_awaits", 1, 1, true},
      {"awaits_several", 1, 3, true},
      {"awaits_with_fences", 1, 1, true},
      {"works_while_it_waits", 1, 1, true},
      {"awaits_through_a_call", 1, 1, true},
      {"awaits_or_returns", 1, 1, true},
      {"awaits_in_place", 1, 1, true},
      {"awaits_if_asked", 8, 5, true},
      {"awaits_if_asked", 8, 4, false},
      {"awaits_in_one_thread", 8, 1, true},
      {"awaits_in_one_thread", 1, 1, false},
      {"awaits_in_a_late_round", 1, 60000, true},
      {"awaits_in_a_late_round", 1, 9, false},
      {"sums_slices", 8, 37, false},
  };
  need_images();
  for (char **path = image_paths; *path; path++) {
    g_autoptr(GBytes) contents = file_read(*path, NULL);
    g_autoptr(Image) image = image_new(contents);
    for (size_t i = 0; i < G_N_ELEMENTS(launches); i++) {
      const SassCode *code = image_kernel(image, launches[i].name);
      assert_true(sass_flag_uses(code) & FLAG_MAY_BE_AWAITED);
      if (launch_may_wait(code, launches[i].blocks, launches[i].n) != launches[i].waits)
        fail_msg("%s in %s, with n = %d", launches[i].name, *path, launches[i].n);
    }
  }
}

static void damaged_code_is_harmless(G_GNUC_UNUSED void **state) {
  need_images();
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  size_t traced = 0;
  for (int round = 0; round < 600; round++) {
    g_autoptr(GBytes) original = file_read(image_paths[round % g_strv_length(image_paths)], NULL);
    size_t size = g_bytes_get_size(original);
    if (round % 7 == 0) size = g_rand_int_range(random, 1, (int)size);
    uint8_t *bytes = g_memdup2(g_bytes_get_data(original, NULL), size);
    for (int flips = 1 << round % 9; flips; flips--)
      bytes[g_rand_int_range(random, 0, (int)size)] = g_rand_int(random);
    g_autoptr(GBytes) contents = g_bytes_new_take(bytes, size);
    g_autoptr(Image) image = image_new(contents);
    for (size_t i = 0; i < G_N_ELEMENTS(expectations); i++) {
      const SassCode *code = image_kernel(image, expectations[i].name);
      g_free(describe(code, (uint8_t[4]){0}, (PointerUse[4]){0}));
      if (code) sass_flag_uses(code);
      traced += code != NULL;
    }
  }
  assert_true(traced > 500);
}

static void random_instructions_are_harmless(G_GNUC_UNUSED void **state) {
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  guint accesses = 0;
  for (int round = 0; round < 200; round++) {
    uint32_t text[4096];
    for (size_t i = 0; i < G_N_ELEMENTS(text); i++) text[i] = g_rand_int(random);
    g_autoptr(SassTrace) trace = sass_trace(
        &(SassCode){(uint8_t *)text, sizeof text, 70 + round % 60, 0x160, 28, NULL, 0}, wanted);
    pointer_uses(trace, arguments, (uint8_t[4]){0}, (PointerUse[4]){0});
    accesses += trace->uses->len;
  }
  assert_true(accesses > 0);
}

static void names_tell_without_code(G_GNUC_UNUSED void **state) {
  static const struct {
    const char *mangled, *name, *uses;
  } names[] = {
      {"_Z5scalePKfPfS1_i", "scale", "rww"},
      {"_Z4pickPKPfPPKfN3foo4PairIiPKcEEi", "pick", "rw?"},
      {"_ZN2ns12_GLOBAL__N_14axpyIdLi4EEEvPKT_PS2_PVKii", "axpy", "rwr"},
      {"plain", "plain", "???"},
  };
  for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
    g_autoptr(GByteArray) types = signature_parameters(names[i].mangled);
    assert_int_equal(types->len, *names[i].mangled == '_' ? 4 : 0);
    g_autofree char *uses =
        describe(NULL, types->len ? types->data : (uint8_t[4]){0}, (PointerUse[4]){0});
    g_autofree char *name = signature_short_name(names[i].mangled);
    assert_string_equal(uses, names[i].uses);
    assert_string_equal(name, names[i].name);
  }
}

int main(void) {
  pointer_words_want(arguments, wanted);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(code_tells_reads_from_writes),
      cmocka_unit_test(code_shows_flags),
      cmocka_unit_test(arguments_decide_whether_a_launch_waits),
      cmocka_unit_test(damaged_code_is_harmless),
      cmocka_unit_test(random_instructions_are_harmless),
      cmocka_unit_test(names_tell_without_code),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
