#include <string.h>

#include "report/files.h"
#include "report/writers.h"
#include "testing.h"

static Finding *add_finding(Report *report, Severity severity, const char *name) {
  g_autofree char *path = g_build_filename(working_directory(), name, NULL);
  Finding *finding = finding_new("readback", severity, path, 41);
  finding->column = 10;
  finding->end_column = 21;
  finding->source = g_strdup("\t损失 += 2*loss.item()");
  finding->message = g_strdup("waits 100%");
  finding->hint = g_strdup("keep it there");
  report_add(report, finding);
  return finding;
}

static Report *measured_report(void) {
  Report *report = report_new("run");
  Finding *finding = add_finding(report, SEVERITY_ERROR, "a,b.py");
  finding->cost = (Cost){true, 1200, 4800, 35100, .saving_us = 1200000};
  finding->extra = json_pack("{si}", "per_step", 2);
  finding_add_trace(finding, "/lib/x.py", 88, "calls step");
  return report;
}

TEST(text_puts_the_caret_under_wide_characters) {
  g_autoptr(Report) report = measured_report();
  g_autoptr(GString) out = g_string_new("");
  write_text(out, report, (TextStyle){0});
  assert_string_equal(out->str,
                      "a,b.py:41:10: error: waits 100% [readback]\n"
                      "    41 |  损失 += 2*loss.item()\n"
                      "       |            ^~~~~~~~~~~\n"
                      "   cost: 1200 times, blocked 35.1 ms, 4.8 kB, estimated saving 1.20 s\n"
                      "    via: /lib/x.py:88: calls step\n"
                      "   hint: keep it there\n\n"
                      "1 error.\n");
}

TEST(text_shows_only_the_part_of_a_long_line_around_the_caret) {
  g_autoptr(Report) report = report_new("check");
  Finding *finding = add_finding(report, SEVERITY_ERROR, "a.py");
  g_free(finding->source);
  finding->source = g_strdup_printf("%*sloss.item()%*s", 5000, "", 5000, "");
  finding->column = 5001;
  finding->end_column = 5012;
  g_autoptr(GString) out = g_string_new("");
  write_text_finding(out, finding, false);
  g_auto(GStrv) lines = g_strsplit(out->str, "\n", -1);
  assert_true(out->len < 400);
  assert_int_equal(g_utf8_pointer_to_offset(lines[1], strstr(lines[1], "loss")),
                   strchr(lines[2], '^') - lines[2]);
}

TEST(many_notes_are_counted_and_come_last) {
  g_autoptr(Report) report = report_new("check");
  for (int i = 0; i < 11; i++) add_finding(report, SEVERITY_NOTE, "note.py");
  add_finding(report, SEVERITY_WARNING, "warning.py");
  g_autoptr(GString) brief = g_string_new("");
  write_text(brief, report, (TextStyle){0});
  assert_null(strstr(brief->str, "note.py"));
  assert_non_null(strstr(brief->str, "1 warning, 11 notes (--notes shows them).\n"));
  g_autoptr(GString) full = g_string_new("");
  write_text(full, report, (TextStyle){.all_notes = true});
  assert_true(g_str_has_prefix(full->str, "warning.py"));
  assert_non_null(strstr(full->str, "note.py"));
}

TEST(json_equals_the_committed_sample) {
  g_autoptr(Report) report = measured_report();
  g_autoptr(GString) out = g_string_new("");
  write_json(out, report);
  json_auto_t *written = json_loads(out->str, JSON_REJECT_DUPLICATES, NULL);
  json_auto_t *expected = file_read_json("samples/report-1.json", NULL);
  assert_true(json_equal(written, expected));
}

TEST(an_annotation_is_one_escaped_line) {
  g_autoptr(Report) report = report_new("check");
  add_finding(report, SEVERITY_NOTE, "a,b:\n.py");
  g_autoptr(GString) out = g_string_new("");
  write_github(out, report);
  assert_string_equal(
      out->str,
      "::notice file=a%2Cb%3A%0A.py,line=41,endLine=41,col=10,endColumn=21,"
      "title=gpuguard readback::a,b:%0A.py:41: waits 100%25%0AHint: keep it there\n");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(text_puts_the_caret_under_wide_characters),
      cmocka_unit_test(text_shows_only_the_part_of_a_long_line_around_the_caret),
      cmocka_unit_test(many_notes_are_counted_and_come_last),
      cmocka_unit_test(json_equals_the_committed_sample),
      cmocka_unit_test(an_annotation_is_one_escaped_line),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
