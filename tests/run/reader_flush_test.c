// The probe flushes between two of the reader's reads. The link sends pread() here.
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "log/reader.h"

enum { SEGMENT = LOG_LEAST_SEGMENT, STAGED = 100, ALL = 300 };

// A segment ends in the middle of one.
static struct {
  LogHead head;
  char text[16];
} records[ALL];
static char *log_path, *segment_path;
static bool flush_is_due;

static void put(const char *path, const void *bytes, size_t size, off_t offset) {
  int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  assert_int_equal(pwrite(file, bytes, size, offset), size);
  close(file);
}

static void put_header(uint64_t written, uint64_t flushed) {
  LogHeader header = {
      .version = LOG_VERSION, .written = written, .flushed = flushed, .segment_size = SEGMENT};
  memcpy(header.magic, LOG_MAGIC, sizeof header.magic);
  put(log_path, &header, sizeof header, 0);
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
ssize_t __real_pread(int file, void *bytes, size_t size, off_t offset);
ssize_t __wrap_pread(int file, void *bytes, size_t size, off_t offset);

ssize_t __wrap_pread(int file, void *bytes, size_t size, off_t offset) {
  if (flush_is_due && offset == LOG_STAGING_OFFSET) {
    flush_is_due = false;
    put(log_path, records, SEGMENT, LOG_RECORDS_OFFSET);
    put(segment_path, (char *)records + SEGMENT, sizeof records - SEGMENT, 0);
    put_header(sizeof records, sizeof records);
  }
  return __real_pread(file, bytes, size, offset);
}
// NOLINTEND(bugprone-reserved-identifier)

static void a_flush_during_a_read_is_no_damage(G_GNUC_UNUSED void **state) {
  g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
  log_path = g_strconcat(folder, "/1" LOG_SUFFIX, NULL);
  segment_path = g_strconcat(folder, "/1.1" SEGMENT_SUFFIX, NULL);
  for (int i = 0; i < ALL; i++)
    records[i].head = (LogHead){.words = sizeof *records / 8, .type = LOG_STRING, .value = 16};
  put_header(STAGED * sizeof *records, 0);
  put(log_path, records, STAGED * sizeof *records, LOG_STAGING_OFFSET);
  assert_int_equal(truncate(log_path, LOG_RECORDS_OFFSET), 0);

  g_autoptr(LogReader) reader = reader_open(log_path, 1 << 20, NULL);
  flush_is_due = true;
  reader_fill(reader);
  assert_false(flush_is_due);
  assert_int_equal(reader_process(reader)->state, LOG_RECORDING);
  reader_fill(reader);
  reader_cut(reader, 0, true);
  reader_pass(reader);
  assert_int_equal(reader_place(reader).lasting, ALL);
  assert_false(unlink(log_path) || unlink(segment_path) || rmdir(folder));
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(a_flush_during_a_read_is_no_damage)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
