// Reads the committed sample of the log format, whole, cut short and mutated. The sample holds the
// header and the records; the staging area between them is all zeros, and is put back here.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "run/conclusion.h"
#include "run/follow/kept.h"

enum { HEADER_SIZE = offsetof(LogHeader, segment_size) };

static FoldOptions options = {.stretch_bytes = 1 << 20};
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

static Job *load(const char *bytes, size_t size) {
  FILE *file = fopen(path, "wb");
  fwrite(bytes, 1, HEADER_SIZE, file);
  assert_int_equal(ftruncate(fileno(file), LOG_RECORDS_OFFSET), 0);
  fseek(file, LOG_RECORDS_OFFSET, SEEK_SET);
  fwrite(bytes + HEADER_SIZE, 1, size - HEADER_SIZE, file);
  fclose(file);
  return job_read(folder, &options, PREFER_LOGS, NULL);
}

static Conclusion *conclude(const Job *job) {
  Conclusion *conclusion = conclusion_new(job, job_main_result(job));
  conclusion_rank(conclusion);
  summary_write(&conclusion->scene);
  return conclusion;
}

static void the_sample_opens(void **state) {
  (void)state;
  g_autoptr(Job) job = load(sample, sample_size);
  g_autoptr(Conclusion) conclusion = conclude(job);
  const Report *report = conclusion->scene.analysis->report;
  assert_false(job_is_partial(job));
  const Finding *finding = report->findings->pdata[0];
  assert_int_equal(report_count(report, SEVERITY_ERROR), 1);
  assert_string_equal(finding->rule, "readback");
  assert_string_equal(finding->path, "/project/loop.py");
  assert_int_equal(finding->line, 8);
  assert_int_equal(finding->cost.count, 12);
}

static void another_version_is_named(void **state) {
  (void)state;
  g_autofree char *copy = g_memdup2(sample, sample_size);
  copy[offsetof(LogHeader, version)] = 9;
  g_autoptr(Job) job = load(copy, sample_size);
  assert_non_null(strstr(job->lost->pdata[0], "version 9"));
}

static void a_cut_log_is_partial(void **state) {
  (void)state;
  for (size_t size = HEADER_SIZE; size < sample_size; size += 61) {
    g_autoptr(Job) job = load(sample, size);
    assert_true(job_is_partial(job));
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
    options.stretch_bytes = round % 2 ? 1 << 20 : 8 * g_rand_int_range(random, 32, 256);
    options.skim_period = round % 3;
    g_autoptr(Job) job = load(copy, sample_size);
    if (job->results->len) conclusion_free(conclude(job));
    assert_int_equal(job->results->len + job->lost->len, 1);
  }
}

static void streams_of_a_few_kinds_take_no_room(G_GNUC_UNUSED void **state) {
  enum { COUNT = 100 * 1000, KINDS = 3 };
  StreamTable *table = stream_table_new();
  for (uint32_t id = 1; id < COUNT; id++) {
    assert_int_equal(table->several_devices, id > 2);
    stream_table_add(table, &(LogStream){.handle = id, .context = 7, .device = (int)(id % KINDS)});
  }
  for (uint32_t id = 1; id < COUNT; id++)
    assert_int_equal(stream_table_at(table, id)->device, id % KINDS);
  assert_int_equal(g_hash_table_size(table->distinct), 1 + KINDS);
  stream_table_free(table);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_sample_opens), cmocka_unit_test(another_version_is_named),
      cmocka_unit_test(a_cut_log_is_partial), cmocka_unit_test(mutated_logs_are_safe),
      cmocka_unit_test(streams_of_a_few_kinds_take_no_room)};
  return cmocka_run_group_tests(tests, set_up, tear_down);
}
