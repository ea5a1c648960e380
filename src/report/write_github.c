// GitHub Actions workflow commands, which show as annotations on a pull request.
#include <string.h>

#include "report/escape.h"
#include "report/files.h"
#include "report/writers.h"

#define SPECIAL_IN_MESSAGE "%\r\n"
#define SPECIAL_IN_PROPERTY "%\r\n:,"

static void append_encoded(GString *out, const char *text, const char *special) {
  g_autoptr(GString) encoded = g_string_new("");
  for (const char *at = text; at && *at; at++) {
    if (strchr(special, *at)) {
      g_string_append_printf(encoded, "%%%02X", *at);
    } else {
      g_string_append_c(encoded, *at);
    }
  }
  append_terminal_text(out, encoded->str);
}

static void append_annotation(GString *out, const char *root, const Finding *finding) {
  static const char *const levels[] = {"notice", "warning", "error"};
  g_string_append_printf(out, "::%s file=", levels[finding->severity]);
  append_encoded(out, path_from(root, finding->path), SPECIAL_IN_PROPERTY);
  // A line of a notebook's cell is not a line of its file. The message gives it.
  if (finding->line > 0 && !finding->cell) {
    g_string_append_printf(out, ",line=%d,endLine=%d", finding->line,
                           MAX(finding->end_line, finding->line));
  }
  // GitHub takes columns only within one line.
  if (finding->column > 0 && !finding->cell && finding->end_line <= finding->line) {
    g_string_append_printf(out, ",col=%d,endColumn=%d", finding->column,
                           finding_end_column(finding));
  }
  g_string_append_printf(out, ",title=gpuguard %s::", finding->rule);
  // GitHub shows ten annotations of a step at their lines. The rest are only text in the log.
  append_encoded(out, path_from(root, finding->path), SPECIAL_IN_MESSAGE);
  if (finding->line > 0 && !finding->cell) g_string_append_printf(out, ":%d", finding->line);
  g_string_append(out, ": ");
  g_autofree char *message = finding_full_message(finding);
  append_encoded(out, message, SPECIAL_IN_MESSAGE);
  g_string_append_c(out, '\n');
}

static void append_skip(GString *out, const char *root, const Skip *skip) {
  g_string_append(out, "::error ");
  if (skip->path) {
    g_string_append(out, "file=");
    append_encoded(out, path_from(root, skip->path), SPECIAL_IN_PROPERTY);
    g_string_append_c(out, ',');
  }
  g_string_append(out, "title=gpuguard did not check everything::");
  g_autofree char *message = skip_describe(skip, root);
  append_encoded(out, message, SPECIAL_IN_MESSAGE);
  g_string_append_c(out, '\n');
}

void write_github(GString *out, const Report *report) {
  for (guint i = 0; i < report->skipped->len; i++) {
    append_skip(out, report->root, &g_array_index(report->skipped, Skip, i));
  }
  for (guint i = 0; i < report->findings->len; i++) {
    append_annotation(out, report->root, report->findings->pdata[i]);
  }
}
