// Reads the committed sample of the log format, whole, cut short and mutated. The sample holds the
// header and the records; the staging area between them is all zeros, and is put back here.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "run/view/view.h"

static char *folder, *path, *sample;
static gsize sample_size;

static int set_up(void **state) {
  (void)state;
  folder = g_dir_make_tmp(NULL, NULL);
  path = g_build_filename(folder, "1" LOG_SUFFIX, NULL);
  return !g_file_get_contents("samples/version-1.records", &sample, &sample_size, NULL);
}

static int tear_down(void **state) {
  (void)state;
  return unlink(path) || rmdir(folder);
}

static Recording *load(const char *bytes, size_t size) {
  FILE *file = fopen(path, "wb");
  fwrite(bytes, 1, sizeof(LogHeader), file);
  assert_int_equal(ftruncate(fileno(file), LOG_RECORDS_OFFSET), 0);
  fseek(file, LOG_RECORDS_OFFSET, SEEK_SET);
  fwrite(bytes + sizeof(LogHeader), 1, size - sizeof(LogHeader), file);
  fclose(file);
  return recording_load(folder, NULL);
}

static Analysis *analyse(const char *bytes, size_t size) {
  Analysis *analysis = analysis_new(load(bytes, size), NULL);
  g_autoptr(GString) text = g_string_new("");
  stalls_find(analysis);
  forbidden_calls_find(analysis, text);
  if (analysis->recording->processes->len) summary_write(analysis);
  return analysis;
}

static void the_sample_opens(void **state) {
  (void)state;
  g_autoptr(Analysis) analysis = analyse(sample, sample_size);
  assert_false(recording_is_partial(analysis->recording));
  assert_int_equal(analysis->report->findings->len, 1);
  const Finding *finding = analysis->report->findings->pdata[0];
  assert_string_equal(finding->rule, "readback");
  assert_string_equal(finding->path, "/project/loop.py");
  assert_int_equal(finding->line, 8);
  assert_int_equal(finding->cost.count, 12);
}

static void another_version_is_named(void **state) {
  (void)state;
  g_autofree char *copy = g_memdup2(sample, sample_size);
  copy[offsetof(LogHeader, version)] = 9;
  g_autoptr(Recording) recording = load(copy, sample_size);
  assert_non_null(strstr(recording->lost->pdata[0], "version 9"));
}

static void a_cut_log_is_partial(void **state) {
  (void)state;
  for (size_t size = sizeof(LogHeader); size < sample_size; size += 61) {
    g_autoptr(Analysis) analysis = analyse(sample, size);
    assert_true(recording_is_partial(analysis->recording));
  }
}

static void mutated_logs_are_safe(void **state) {
  (void)state;
  g_autoptr(GRand) random = g_rand_new_with_seed(3);
  const char *rounds = g_getenv("GG_FUZZ_ROUNDS");
  for (long round = rounds ? strtol(rounds, NULL, 10) : 1500; round > 0; round--) {
    g_autofree char *copy = g_memdup2(sample, sample_size);
    for (int change = g_rand_int_range(random, 1, 12); change > 0; change--) {
      int at = g_rand_int_range(random, 0, (int)sample_size);
      copy[at] = (char)(g_rand_int(random) >> (g_rand_boolean(random) ? 0 : 27));
    }
    g_autoptr(Analysis) analysis = analyse(copy, sample_size);
    assert_int_equal(analysis->recording->processes->len + analysis->recording->lost->len, 1);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_sample_opens), cmocka_unit_test(another_version_is_named),
      cmocka_unit_test(a_cut_log_is_partial), cmocka_unit_test(mutated_logs_are_safe)};
  return cmocka_run_group_tests(tests, set_up, tear_down);
}
