#include "port/fields.h"
#include "port/present/present.h"
#include "port/tree.h"
#include "report/files.h"
#include "syntax/edit.h"

extern const char port_page_style[];

enum { CONTEXT_LINES = 3 };

static void put_element(GString *out, const char *tag, const char *text) {
  g_string_append_printf(out, "<%s>", tag);
  append_html_text(out, text);
  g_string_append_printf(out, "</%s>\n", tag);
}

// A line's number and text, or two empty cells if `present` is false.
static void put_side(GString *out, const GPtrArray *lines, size_t index, bool present,
                     const char *style) {
  if (!present || index >= lines->len) {
    g_string_append(out, "<td></td><td></td>");
    return;
  }
  g_string_append_printf(out, "<td class=\"number\">%zu</td><td class=\"%s\">", index + 1, style);
  append_html_text(out, lines->pdata[index]);
  g_string_append(out, "</td>");
}

typedef struct {
  GString *out;
  GPtrArray *before, *after;  // lines
} Table;

static void put_rows(const Table *table, LineChange rows, bool changed) {
  for (size_t i = 0; i < MAX(rows.removed, rows.added); i++) {
    g_string_append(table->out, "<tr>");
    put_side(table->out, table->before, rows.before + i, i < rows.removed,
             changed ? "old" : "same");
    put_side(table->out, table->after, rows.after + i, i < rows.added, changed ? "new" : "same");
    g_string_append(table->out, "</tr>\n");
  }
}

static void put_unchanged(const Table *table, size_t before, size_t after, size_t count) {
  if (count <= 2 * CONTEXT_LINES + 1) {
    put_rows(table, (LineChange){before, count, after, count}, false);
    return;
  }
  size_t last = count - CONTEXT_LINES;
  put_rows(table, (LineChange){before, CONTEXT_LINES, after, CONTEXT_LINES}, false);
  g_string_append_printf(table->out,
                         "<tr><td class=\"gap\" colspan=\"4\">%zu unchanged lines</td></tr>\n",
                         last - CONTEXT_LINES);
  put_rows(table, (LineChange){before + last, CONTEXT_LINES, after + last, CONTEXT_LINES}, false);
}

static void put_diff(GString *out, const char *name, const char *left, const char *right,
                     Text before, Text after) {
  g_autoptr(GArray) changes = diff_lines(before, after);
  if (!changes->len) return;
  g_autoptr(GPtrArray) old_lines = text_lines(before.start, before.size);
  g_autoptr(GPtrArray) new_lines = text_lines(after.start, after.size);
  Table table = {out, old_lines, new_lines};
  g_string_append(out, "<details open>");
  put_element(out, "summary", name);
  g_string_append_printf(out,
                         "<table><col class=\"number\"><col><col class=\"number\"><col>\n"
                         "<tr><th colspan=\"2\">%s</th><th colspan=\"2\">%s</th></tr>\n",
                         left, right);
  size_t old_at = 0, new_at = 0;
  for (unsigned i = 0; i < changes->len; i++) {
    LineChange change = g_array_index(changes, LineChange, i);
    put_unchanged(&table, old_at, new_at, change.before - old_at);
    put_rows(&table, change, true);
    old_at = change.before + change.removed;
    new_at = change.after + change.added;
  }
  put_unchanged(&table, old_at, new_at, MAX(old_lines->len, old_at) - old_at);
  g_string_append(out, "</table></details>\n");
}

static void put_findings(GString *out, const Report *report) {
  g_string_append_printf(out, "<h2>Findings (%u)</h2>\n<ul>\n", report->findings->len);
  FOR_EACH(Finding, finding, report->findings) {
    const char *risk = risk_is_fixed(finding) ? "fixed" : risk_name(finding->severity);
    g_autofree char *place = g_strdup_printf("%s:%d", path_shorten(finding->path), finding->line);
    g_string_append_printf(out, "<li><b class=\"%s\">%s</b> %s at ", risk, risk, finding->rule);
    put_element(out, "code", place);
    put_element(out, "div", finding->message);
    put_element(out, "i", finding->hint);
    g_string_append(out, "</li>\n");
  }
  g_string_append(out, "</ul>\n");
}

GString *present_html(const Report *report, const Sources *sources) {
  GString *out = g_string_new("");
  g_string_append_printf(
      out,
      "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width\"><title>gpuguard port</title>\n"
      "<style>%s</style></head><body>\n<h1>From CUDA to HIP</h1>\n",
      port_page_style);
  if (report->headline->len) put_element(out, "pre", report->headline->str);
  if (report->footer->len) put_element(out, "pre", report->footer->str);
  put_findings(out, report);
  FOR_EACH(PortFile, file, sources->files) {
    if (!file->ported) continue;
    Text ported = text_of_string(file->ported);
    put_diff(out, file->name, "CUDA", "HIP", file->tokens->source, ported);
    g_autofree char *second = optimized_name(file->name);
    if (file->optimized)
      put_diff(out, second, "HIP", "Optimized", ported, text_of_string(file->optimized));
  }
  return g_string_append(out, "</body></html>\n");
}
