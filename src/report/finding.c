#include "report/finding.h"

static void trace_step_clear(void *element) {
  TraceStep *step = element;
  g_free(step->path);
  g_free(step->note);
}

Finding *finding_new(const char *rule, Severity severity, const char *path, int line) {
  Finding *finding = g_new(Finding, 1);
  *finding = (Finding){
      .rule = rule,
      .severity = severity,
      .path = g_strdup(path),
      .line = line,
      .end_line = line,
      .trace = g_array_new(FALSE, FALSE, sizeof(TraceStep)),
  };
  g_array_set_clear_func(finding->trace, trace_step_clear);
  return finding;
}

void finding_add_trace(Finding *finding, const char *path, int line, const char *note) {
  TraceStep step = {.path = g_strdup(path), .line = line, .note = g_strdup(note)};
  g_array_append_val(finding->trace, step);
}

Finding *finding_copy(const Finding *finding) {
  Finding *copy = finding_new(finding->rule, finding->severity, NULL, 0);
  GArray *trace = copy->trace;
  *copy = *finding;
  char **texts[] = {&copy->path,   &copy->message, &copy->hint,
                    &copy->source, &copy->scope,   &copy->cost_text};
  for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) *texts[i] = g_strdup(*texts[i]);
  copy->extra = json_copy(finding->extra);
  copy->trace = g_array_append_vals(trace, finding->trace->data, finding->trace->len);
  for (guint i = 0; i < trace->len; i++) {
    TraceStep *step = &g_array_index(trace, TraceStep, i);
    step->path = g_strdup(step->path);
    step->note = g_strdup(step->note);
  }
  return copy;
}

static int64_t capped_sum(int64_t first, int64_t second) {
  int64_t sum;
  return __builtin_add_overflow(first, second, &sum) ? INT64_MAX : sum;
}

Cost cost_sum(Cost first, Cost second) {
  return (Cost){first.measured || second.measured,
                capped_sum(first.count, second.count),
                capped_sum(first.bytes, second.bytes),
                first.blocked_us + second.blocked_us,
                first.saving_us + second.saving_us,
                first.saving_with_others_us + second.saving_with_others_us,
                first.idle_us + second.idle_us};
}

void finding_free(Finding *finding) {
  g_free(finding->path);
  g_free(finding->message);
  g_free(finding->hint);
  g_free(finding->cost_text);
  g_free(finding->source);
  g_free(finding->scope);
  g_array_unref(finding->trace);
  json_decref(finding->extra);
  g_free(finding);
}

static void skip_clear(void *element) {
  g_free(((Skip *)element)->path);
  g_free(((Skip *)element)->reason);
}

GArray *skips_new(void) {
  GArray *skips = g_array_new(FALSE, FALSE, sizeof(Skip));
  g_array_set_clear_func(skips, skip_clear);
  return skips;
}

void skips_add(GArray *skips, const char *path, const char *reason) {
  Skip skip = {g_strdup(path), g_strdup(reason)};
  g_array_append_val(skips, skip);
}

void report_skip(Report *report, const char *path, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *reason = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  skips_add(report->skipped, path, reason);
}

Report *report_new(const char *tool) {
  Report *report = g_new(Report, 1);
  *report = (Report){
      .tool = tool,
      .findings = g_ptr_array_new_with_free_func((GDestroyNotify)finding_free),
      .summary = json_object(),
      .headline = g_string_new(""),
      .footer = g_string_new(""),
      .skipped = skips_new(),
  };
  return report;
}

void report_add(Report *report, Finding *finding) {
  g_ptr_array_add(report->findings, finding);
}

void report_take(Report *report, Report *other) {
  gsize count = 0;
  g_autofree Finding **findings = (Finding **)g_ptr_array_steal(other->findings, &count);
  for (size_t i = 0; i < count; i++) report_add(report, findings[i]);
}

size_t report_drop(Report *report, bool (*drop)(Finding *finding, size_t index, void *data),
                   void *data) {
  gsize count = 0;
  g_autofree Finding **findings = (Finding **)g_ptr_array_steal(report->findings, &count);
  for (size_t i = 0; i < count; i++) {
    if (drop(findings[i], i, data)) {
      finding_free(findings[i]);
    } else {
      report_add(report, findings[i]);
    }
  }
  return count - report->findings->len;
}

size_t report_count(const Report *report, Severity severity) {
  size_t count = 0;
  for (guint i = 0; i < report->findings->len; i++) {
    count += ((const Finding *)report->findings->pdata[i])->severity == severity;
  }
  return count;
}

void report_free(Report *report) {
  g_ptr_array_unref(report->findings);
  g_array_unref(report->skipped);
  g_clear_pointer(&report->calls, g_ptr_array_unref);
  json_decref(report->summary);
  g_string_free(report->headline, TRUE);
  g_string_free(report->footer, TRUE);
  g_free(report);
}

const char *severity_name(Severity severity) {
  static const char *const names[] = {"note", "warning", "error"};
  return names[severity];
}
