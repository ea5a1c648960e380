// A report as text, JSON, SARIF or GitHub annotations. Each writer appends to `out`.
#pragma once

#include "report/finding.h"

enum { REPORT_SCHEMA = 1 };

typedef struct {
  bool colour;
  bool all_notes;    // otherwise a long list of notes is only counted
  bool no_findings;  // only count them
} TextStyle;

// The headline; errors and warnings in the report's order; notes; the counts; the footer.
void write_text(GString *out, const Report *report, TextStyle style);
// One finding, with its line and caret, cost, trace and hint.
void write_text_finding(GString *out, const Finding *finding, bool colour);
void write_text_step(GString *out, const TraceStep *step, bool colour);
// Adds `errors`, `warnings` and `notes` to the summary; `source` and `scope` to a finding that has
// them; `count`, `blocked_us`, `saving_us` and `bytes` to one that was measured; then its `extra`.
void write_json(GString *out, const Report *report);
void write_sarif(GString *out, const Report *report);
void write_github(GString *out, const Report *report);

// The cost and `extra` as one new object, or NULL if there is neither.
json_t *finding_further_fields(const Finding *finding);
// A finding without columns covers its whole line.
int finding_end_column(const Finding *finding);
// The message, then the cost and the hint on lines of their own.
char *finding_full_message(const Finding *finding);

// "skipped PATH: REASON", with the path from `root`, or from the working folder if that is NULL.
char *skip_describe(const Skip *skip, const char *root);

// "1 file", "2 files"
void append_count(GString *out, size_t count, const char *noun);
// "850 µs", "12.3 ms", "1.20 s"
void append_duration(GString *out, double microseconds);
// "1200 times, blocked 35.1 ms, 4.8 kB, estimated saving 12.0 ms"
void append_cost(GString *out, const Cost *cost);
// The same, unless the finding has words of its own for it.
void append_finding_cost(GString *out, const Finding *finding);
// "+0x1a2b", for a finding in a module without lines.
void append_offset(GString *out, const Finding *finding);
