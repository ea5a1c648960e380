#include "lsp/provisional.h"

#include "syntax/edit.h"

// Where a line is now, or 0 if it was changed or removed.
static int line_after(const GArray *changes, int line) {
  int shift = 0;
  for (guint i = 0; i < changes->len; i++) {
    const LineChange *change = &g_array_index(changes, LineChange, i);
    if (line <= (int)change->before) break;
    if (line <= (int)(change->before + change->removed)) return 0;
    shift += (int)change->added - (int)change->removed;
  }
  return line + shift;
}

static bool is_untouched(Finding *finding, G_GNUC_UNUSED size_t index, void *changes) {
  return !diff_adds_to(changes, finding->line, finding->end_line);
}

// Returns false if the edit touched the finding.
static bool move_finding(Finding *finding, GArray *changes) {
  finding->line = line_after(changes, finding->line);
  finding->end_line = line_after(changes, finding->end_line);
  for (guint i = 0; i < finding->trace->len; i++) {
    TraceStep *step = &g_array_index(finding->trace, TraceStep, i);
    if (g_strcmp0(step->path, finding->path) == 0) step->line = line_after(changes, step->line);
  }
  return finding->line && finding->end_line && is_untouched(finding, 0, changes);
}

void provisional_merge(Report *alone, Report *earlier, GBytes *before, GBytes *after) {
  g_autoptr(GArray) changes = diff_lines(text_of_bytes(before), text_of_bytes(after));
  report_drop(alone, is_untouched, changes);
  gsize count = 0;
  g_autofree Finding **findings = (Finding **)g_ptr_array_steal(earlier->findings, &count);
  for (size_t i = 0; i < count; i++) {
    if (move_finding(findings[i], changes)) {
      report_add(alone, findings[i]);
    } else {
      finding_free(findings[i]);
    }
  }
}
