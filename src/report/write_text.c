// The report for people. Findings look like a compiler's, so editors can jump to them.
#include <string.h>

#include "report/escape.h"
#include "report/files.h"
#include "report/writers.h"

enum {
  NOTES_SHOWN = 10,  // more than this would bury the errors and warnings
  LINE_SHOWN = 160,  // characters of a source line
  LINE_LEAD = 40,    // of them, before the caret when the line is cut
  GUTTER = 6,
};

#define BOLD "\033[1m"
#define DIM "\033[2m"
#define GREEN "\033[1;32m"
#define PLAIN "\033[0m"
static const char *const SEVERITY_COLOURS[] = {"\033[1;36m", "\033[1;33m", "\033[1;31m"};

static void set_colour(GString *out, bool colour, const char *code) {
  if (colour) g_string_append(out, code);
}

static void append_repeated(GString *out, char character, long count) {
  if (count <= 0) return;
  g_string_set_size(out, out->len + count);
  memset(out->str + out->len - count, character, count);
}

static void append_place(GString *out, const char *path, int cell, int line, int column) {
  append_terminal_text(out, path_shorten(path));
  if (cell) g_string_append_printf(out, ":cell %d", cell);
  if (line < 1) return;
  g_string_append_c(out, ':');
  append_integer(out, line);
  if (column < 1) return;
  g_string_append_c(out, ':');
  append_integer(out, column);
}

static const char *skip_characters(const char *text, long count) {
  for (; count > 0 && *text; count--) text = g_utf8_next_char(text);
  return text;
}

static long terminal_width(const char *start, const char *end) {
  long width = 0;
  for (const char *at = start; at < end; at = g_utf8_next_char(at)) {
    gunichar character = (unsigned char)*at < 0x80 ? 0 : g_utf8_get_char(at);
    width += !character                         ? 1
             : g_unichar_iszerowidth(character) ? 0
                                                : 1 + g_unichar_iswide(character);
  }
  return width;
}

static void append_source(GString *out, const Finding *finding, bool colour) {
  g_autoptr(GString) line = g_string_sized_new(LINE_SHOWN);
  append_terminal_text(line, finding->source);
  long before = MAX(finding->column - 1, 0);
  const char *caret = skip_characters(line->str, before);
  bool cut = before > LINE_SHOWN - LINE_LEAD;
  const char *start = cut ? skip_characters(line->str, before - LINE_LEAD) : line->str;
  const char *end = skip_characters(start, LINE_SHOWN);

  long digits = 1;
  for (int rest = finding->line; rest >= 10; rest /= 10) digits++;
  append_repeated(out, ' ', GUTTER - digits);
  append_integer(out, finding->line);
  g_string_append(out, cut ? " | …" : " | ");
  g_string_append_len(out, start, end - start);
  g_string_append(out, *end ? "…\n" : "\n");
  if (finding->column < 1) return;

  const char *last = finding->end_line > finding->line
                         ? end
                         : skip_characters(caret, (long)finding->end_column - finding->column);
  append_repeated(out, ' ', MAX(GUTTER, digits));
  g_string_append(out, " | ");
  append_repeated(out, ' ', cut + terminal_width(start, caret));
  set_colour(out, colour, SEVERITY_COLOURS[finding->severity]);
  g_string_append_c(out, '^');
  append_repeated(out, '~', terminal_width(caret, MIN(last, end)) - 1);
  set_colour(out, colour, PLAIN);
  g_string_append_c(out, '\n');
}

static void append_label(GString *out, const char *label, bool colour, const char *code) {
  set_colour(out, colour, code);
  g_string_append(out, label);
  set_colour(out, colour, PLAIN);
}

void write_text_step(GString *out, const TraceStep *step, bool colour) {
  append_label(out, "    via: ", colour, DIM);
  append_place(out, step->path, step->cell, step->line, 0);
  if (step->path && *step->path && step->note && *step->note) g_string_append(out, ": ");
  append_terminal_text(out, step->note);
  g_string_append_c(out, '\n');
}

void append_offset(GString *out, const Finding *finding) {
  json_int_t offset =
      finding->line ? 0 : json_integer_value(json_object_get(finding->extra, "offset"));
  if (offset) g_string_append_printf(out, "+0x%llx", offset);
}

static void append_first_line(GString *out, const Finding *finding, bool colour) {
  set_colour(out, colour, BOLD);
  append_place(out, finding->path, finding->cell, finding->line, finding->column);
  append_offset(out, finding);
  g_string_append(out, ": ");
  append_label(out, severity_name(finding->severity), colour, SEVERITY_COLOURS[finding->severity]);
  g_string_append(out, ": ");
  append_terminal_text(out, finding->message);
  g_string_append(out, " [");
  g_string_append(out, finding->rule);
  g_string_append(out, "]\n");
}

static void append_site(GString *out, const Finding *finding, bool colour) {
  append_first_line(out, finding, colour);
  if (finding->source) append_source(out, finding, colour);
  if (finding->cost.measured) {
    append_label(out, "   cost: ", colour, BOLD);
    append_finding_cost(out, finding);
    g_string_append_c(out, '\n');
  }
}

static void append_reasons(GString *out, const Finding *finding, bool colour) {
  for (guint i = 0; i < finding->trace->len; i++) {
    const TraceStep *step = &g_array_index(finding->trace, TraceStep, i);
    if (!step->detail) write_text_step(out, step, colour);
  }
  if (finding->hint && *finding->hint) {
    append_label(out, "   hint: ", colour, GREEN);
    append_terminal_text(out, finding->hint);
    g_string_append_c(out, '\n');
  }
}

void write_text_finding(GString *out, const Finding *finding, bool colour) {
  append_site(out, finding, colour);
  append_reasons(out, finding, colour);
}

static bool shares_reasons(const Finding *a, const Finding *b) {
  if (!a->priority.cause || a->priority.cause != b->priority.cause ||
      a->trace->len != b->trace->len)
    return false;
  for (guint i = 0; i < a->trace->len; i++) {
    const TraceStep *x = &g_array_index(a->trace, TraceStep, i),
                    *y = &g_array_index(b->trace, TraceStep, i);
    if (x->line != y->line || g_strcmp0(x->path, y->path) != 0) return false;
  }
  return true;
}

// Findings of one cause stand together, above one trace and one hint.
static void append_findings(GString *out, const Report *report, bool notes, bool colour) {
  for (guint i = 0; i < report->findings->len; i++) {
    const Finding *finding = report->findings->pdata[i];
    if ((finding->severity == SEVERITY_NOTE) != notes) continue;
    append_site(out, finding, colour);
    if (i + 1 < report->findings->len && shares_reasons(finding, report->findings->pdata[i + 1]))
      continue;
    append_reasons(out, finding, colour);
    g_string_append_c(out, '\n');
  }
}

// Returns whether anything was left out.
static bool append_ranked(GString *out, const Report *report, TextStyle style) {
  g_autoptr(GString) folded = g_string_new("");
  bool hidden = false;
  for (guint i = 0; i < report->findings->len; i++) {
    const Finding *finding = report->findings->pdata[i];
    if (!finding->folded || style.all_notes) {
      write_text_finding(out, finding, style.colour);
      g_string_append_c(out, '\n');
    } else if (finding->severity == SEVERITY_NOTE) {
      hidden = true;
    } else {
      append_first_line(folded, finding, style.colour);
    }
  }
  if (folded->len)
    g_string_append_printf(out, "Worth under 1%% of a step each:\n%s\n", folded->str);
  return hidden || folded->len;
}

static void append_counts(GString *out, const Report *report, bool notes_hidden) {
  const char *separator = "";
  for (int severity = SEVERITY_ERROR; severity >= SEVERITY_NOTE; severity--) {
    size_t count = report_count(report, severity);
    if (!count) continue;
    g_string_append(out, separator);
    append_count(out, count, severity_name(severity));
    separator = ", ";
  }
  if (!*separator)
    g_string_append(out, report->skipped->len
                             ? "Not everything was checked; no findings in the rest"
                         : report->none_found ? report->none_found
                                              : "No findings");
  if (notes_hidden)
    g_string_append(out, report->ranked ? " (--notes shows all in full)" : " (--notes shows them)");
  json_int_t suppressed = json_integer_value(json_object_get(report->summary, "suppressed"));
  json_int_t baselined = json_integer_value(json_object_get(report->summary, "baselined"));
  if (suppressed) g_string_append_printf(out, "; %lld suppressed", suppressed);
  if (baselined) g_string_append_printf(out, "; %lld in the baseline", baselined);
  g_string_append(out, ".\n");
}

static void append_paragraph(GString *out, const GString *text) {
  append_terminal_lines(out, text->str);
  if (text->len && text->str[text->len - 1] != '\n') g_string_append_c(out, '\n');
}

void write_text(GString *out, const Report *report, TextStyle style) {
  append_paragraph(out, report->headline);
  if (report->headline->len) g_string_append_c(out, '\n');
  bool show_notes = style.all_notes || report_count(report, SEVERITY_NOTE) <= NOTES_SHOWN;
  if (report->ranked) {
    show_notes = !append_ranked(out, report, style);
  } else if (!style.no_findings) {
    append_findings(out, report, false, style.colour);
    if (show_notes) append_findings(out, report, true, style.colour);
  }
  append_counts(out, report, !show_notes && !style.no_findings);
  append_paragraph(out, report->footer);
}

void append_count(GString *out, size_t count, const char *noun) {
  g_string_append_printf(out, "%zu %s%s", count, noun, count == 1 ? "" : "s");
}

void append_duration(GString *out, double microseconds) {
  double size = ABS(microseconds);
  if (size < 999.5) {
    g_string_append_printf(out, "%.*f µs", size < 10, microseconds);
  } else if (size < 999950) {
    g_string_append_printf(out, "%.1f ms", microseconds / 1e3);
  } else {
    g_string_append_printf(out, "%.2f s", microseconds / 1e6);
  }
}

void append_cost(GString *out, const Cost *cost) {
  append_count(out, cost->count, "time");
  if (cost->blocked_us > 0) {
    g_string_append(out, ", blocked ");
    append_duration(out, cost->blocked_us);
  }
  if (cost->bytes > 0) {
    g_autofree char *size = g_format_size(cost->bytes);
    g_autoptr(GString) shown = g_string_new(size);
    g_string_replace(shown, "\u00A0", " ", 1);  // nobody would grep for a non-breaking space
    g_string_append_printf(out, ", %s", shown->str);
  }
  if (cost->saving_us > 0) {
    g_string_append(out, ", estimated saving ");
    append_duration(out, cost->saving_us);
  }
}

void append_finding_cost(GString *out, const Finding *finding) {
  if (finding->cost_text)
    g_string_append(out, finding->cost_text);
  else
    append_cost(out, &finding->cost);
}

char *finding_full_message(const Finding *finding) {
  GString *text = g_string_new("");
  if (finding->cell) g_string_printf(text, "Cell %d, line %d: ", finding->cell, finding->line);
  g_string_append(text, finding->message ? finding->message : "");
  if (finding->cost.measured) {
    g_string_append(text, "\nMeasured: ");
    append_finding_cost(text, finding);
  }
  if (finding->hint && *finding->hint) g_string_append_printf(text, "\nHint: %s", finding->hint);
  return g_string_free(text, FALSE);
}

char *skip_describe(const Skip *skip, const char *root) {
  return skip->path ? g_strdup_printf("skipped %s: %s", path_from(root, skip->path), skip->reason)
                    : g_strdup(skip->reason);
}
