#include <glib/gstdio.h>
#include <string.h>

#include "report/baseline.h"
#include "report/files.h"
#include "testing.h"

#define SAMPLE "samples/baseline-1.json"

static const char *name_in_project(const char *path) {
  return path_below("/project", path);
}

static void add(Report *report, const char *rule, const char *path, int line, const char *scope,
                const char *source) {
  Finding *finding = finding_new(rule, SEVERITY_ERROR, path, line);
  finding->scope = g_strdup(scope);
  finding->source = g_strdup(source);
  report_add(report, finding);
}

static int line_of(const Report *report, guint index) {
  return ((const Finding *)report->findings->pdata[index])->line;
}

static char *scratch_file(void) {
  char *path = NULL;
  g_close(g_file_open_tmp(NULL, &path, NULL), NULL);
  return path;
}

TEST(moved_lines_are_known_and_their_copies_are_new) {
  g_autoptr(Baseline) baseline = baseline_load(SAMPLE, "check", NULL);
  g_autoptr(Report) report = report_new("check");
  add(report, "readback", "/project/model.py", 1, "copy", "n = x.item()");
  add(report, "readback", "/project/model.py", 2, "forward", "\t\tn=x.item()");
  add(report, "sync", "/project/other.py", 3, "step", "torch.cuda.synchronize()");
  add(report, "sync", "/project/model.py", 4, "renamed", "torch.cuda.synchronize()");
  assert_int_equal(baseline_apply(baseline, report, name_in_project), 2);
  assert_int_equal(line_of(report, 0), 1);
  assert_int_equal(line_of(report, 1), 3);
}

TEST(saving_gives_the_committed_sample_in_any_order) {
  g_autoptr(Report) report = report_new("check");
  add(report, "sync", "/project/model.py", 1, "step", "  torch.cuda.synchronize()");
  add(report, "readback", "/project/model.py", 9, "forward", "n = x.item()");
  g_autofree char *path = scratch_file();
  assert_true(baseline_save(path, report, name_in_project, NULL));
  g_autoptr(GBytes) saved = file_read(path, NULL);
  g_autoptr(GBytes) expected = file_read(SAMPLE, NULL);
  assert_true(g_bytes_equal(saved, expected));
  g_remove(path);
}

TEST(a_damaged_baseline_is_read_or_refused_by_name) {
  g_autoptr(GBytes) sample = file_read(SAMPLE, NULL);
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  g_autofree char *path = scratch_file();
  int refused = 0;
  for (int round = 0; round < 1500; round++) {
    size_t size = g_bytes_get_size(sample);
    g_autofree char *text = g_memdup2(g_bytes_get_data(sample, NULL), size);
    for (int i = 0; i <= round % 3; i++) {
      text[g_rand_int_range(random, 0, (int)size)] = "x1\"[{:,\xFF"[g_rand_int_range(random, 0, 9)];
    }
    assert_true(file_write(path, text, size, NULL));
    g_autoptr(GError) error = NULL;
    g_autoptr(Baseline) baseline = baseline_load(path, "check", &error);
    g_autoptr(Report) report = report_new("check");
    add(report, "readback", "/project/model.py", 1, "forward", "never = listed()");
    if (baseline) assert_int_equal(baseline_apply(baseline, report, name_in_project), 0);
    if (!baseline) assert_non_null(strstr(error->message, path));
    refused += !baseline;
  }
  assert_in_range(refused, 1, 1499);
  g_remove(path);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(moved_lines_are_known_and_their_copies_are_new),
      cmocka_unit_test(saving_gives_the_committed_sample_in_any_order),
      cmocka_unit_test(a_damaged_baseline_is_read_or_refused_by_name),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
