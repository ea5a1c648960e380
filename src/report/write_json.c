// The report for programs, one finding a line. Findings are written directly, because building a
// tree of thousands of them would take longer than the rest of a cached check.
#include <math.h>

#include "report/escape.h"
#include "report/files.h"
#include "report/writers.h"

// GLib appends a character inline, but a string through three calls.
static void append_separator(GString *out, char separator) {
  g_string_append_c(out, separator);
  g_string_append_c(out, ' ');
}

static void append_key(GString *out, const char *key) {
  if (out->str[out->len - 1] != '{') append_separator(out, ',');
  append_json_string(out, key);
  append_separator(out, ':');
}

static void text_field(GString *out, const char *key, const char *value) {
  append_key(out, key);
  append_json_string(out, value);
}

static void integer_field(GString *out, const char *key, int64_t value) {
  append_key(out, key);
  append_integer(out, value);
}

static void append_trace(GString *out, const GArray *trace) {
  append_key(out, "trace");
  g_string_append_c(out, '[');
  for (guint i = 0; i < trace->len; i++) {
    const TraceStep *step = &g_array_index(trace, TraceStep, i);
    g_string_append(out, i ? ", {" : "{");
    text_field(out, "path", path_shorten(step->path));
    if (step->cell) integer_field(out, "cell", step->cell);
    integer_field(out, "line", step->line);
    text_field(out, "note", step->note);
    g_string_append_c(out, '}');
  }
  g_string_append_c(out, ']');
}

static json_t *json_microseconds(double value) {
  return json_real(isfinite(value) ? round(value * 1000) / 1000 : 0);
}

json_t *finding_further_fields(const Finding *finding) {
  if (!finding->cost.measured) return finding->extra ? json_copy(finding->extra) : NULL;
  const Cost *cost = &finding->cost;
  json_t *fields = json_pack("{sI so so sI}", "count", (json_int_t)cost->count, "blocked_us",
                             json_microseconds(cost->blocked_us), "saving_us",
                             json_microseconds(cost->saving_us), "bytes", (json_int_t)cost->bytes);
  json_object_update(fields, finding->extra);
  return fields;
}

static void append_finding(GString *out, const Finding *finding) {
  g_string_append_c(out, '{');
  text_field(out, "rule", finding->rule);
  text_field(out, "severity", severity_name(finding->severity));
  text_field(out, "path", path_shorten(finding->path));
  if (finding->cell) integer_field(out, "cell", finding->cell);
  integer_field(out, "line", finding->line);
  integer_field(out, "column", MAX(finding->column, 1));
  integer_field(out, "end_line", MAX(finding->end_line, finding->line));
  integer_field(out, "end_column", finding_end_column(finding));
  text_field(out, "message", finding->message);
  text_field(out, "hint", finding->hint);
  append_trace(out, finding->trace);
  if (finding->source) text_field(out, "source", finding->source);
  if (finding->scope) text_field(out, "scope", finding->scope);
  json_auto_t *further = finding_further_fields(finding);
  const char *key = NULL;
  json_t *value = NULL;
  json_object_foreach(further, key, value) {
    append_key(out, key);
    append_json(out, value, 0);
  }
  g_string_append_c(out, '}');
}

int finding_end_column(const Finding *finding) {
  if (finding->end_column > 0) return finding->end_column;
  long line_end =
      finding->source ? g_utf8_strlen(finding->source, (gssize)strlen(finding->source)) + 1 : 1;
  return (int)MAX(line_end, finding->column);
}

static json_t *skips_as_json(const GArray *skips) {
  json_t *list = json_array();
  for (guint i = 0; i < skips->len; i++) {
    const Skip *skip = &g_array_index(skips, Skip, i);
    json_array_append_new(
        list, json_pack("{so* so}", "path", skip->path ? json_text(path_shorten(skip->path)) : NULL,
                        "reason", json_text(skip->reason)));
  }
  return list;
}

void write_json(GString *out, const Report *report) {
  json_auto_t *summary =
      json_pack("{sI sI sI}", "errors", (json_int_t)report_count(report, SEVERITY_ERROR),
                "warnings", (json_int_t)report_count(report, SEVERITY_WARNING), "notes",
                (json_int_t)report_count(report, SEVERITY_NOTE));
  json_object_update(summary, report->summary);
  if (report->skipped->len) json_object_set_new(summary, "skipped", skips_as_json(report->skipped));
  g_string_append_c(out, '{');
  integer_field(out, "schema", REPORT_SCHEMA);
  text_field(out, "tool", report->tool);
  append_key(out, "summary");
  append_json(out, summary, 0);
  g_string_append(out, ",\n \"findings\": [");
  for (guint i = 0; i < report->findings->len; i++) {
    g_string_append(out, i ? ",\n  " : "\n  ");
    append_finding(out, report->findings->pdata[i]);
  }
  g_string_append(out, "]}\n");
}
