// The `default-stream` rule, and the calls that --abort-on stopped. Neither needs a steady state.
#include <string.h>

#include "report/escape.h"
#include "report/rules.h"
#include "run/rules/analysis.h"
#include "run/symbols/stacks.h"

static const char *const STREAM_NAMES[] = {
    [STREAM_CREATED] = "a stream other than the allowed one",
    [STREAM_LEGACY] = "the legacy default stream",
    [STREAM_PER_THREAD] = "the per-thread default stream",
};

static void describe_wrong_stream(Finding *finding, const Process *process, const Event *event) {
  finding->message = g_strdup_printf("%s uses %s", process_site(process, event->site)->call,
                                     STREAM_NAMES[process_stream(process, event->stream)->kind]);
  finding->hint = g_strdup(
      "pass the caller's stream, and use the asynchronous form of the call; where "
      "another stream relied on the default one's order, add an event");
}

// A new finding has no message yet.
static Finding *finding_for_line(Analysis *analysis, GHashTable *findings, const Process *process,
                                 const Event *event, const char *rule, Severity severity) {
  g_autofree char *key = g_strconcat(rule, site_place_key(process, event->site), NULL);
  Finding *finding = g_hash_table_lookup(findings, key);
  if (finding) return finding;
  finding = finding_at(process, event->site, rule, severity);
  finding->cost.measured = true;
  report_add(analysis->report, finding);
  g_hash_table_insert(findings, g_steal_pointer(&key), finding);
  return finding;
}

static bool uses_default_stream(const Process *process, const Event *event) {
  return op_puts_work_on_stream(event->op) && event->stream &&
         !(event->flags & (CALL_FAILED | CALL_CONTINUED)) &&
         process_stream(process, event->stream)->kind != STREAM_CREATED;
}

void default_streams_find(Analysis *analysis, bool (*wanted)(const char *path)) {
  const Process *process = analysis->process;
  g_autoptr(GHashTable) findings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  g_autofree Finding **by_site = g_new0(Finding *, process->sites->len);
  g_autofree bool *seen = g_new0(bool, process->sites->len);
  for (Cursor cursor = cursor_start(process); cursor_next(&cursor);) {
    const Event *event = &cursor.event;
    if (!uses_default_stream(process, event)) continue;
    Finding **finding = &by_site[event->site];
    if (!seen[event->site] && wanted(site_place(process, event->site)->path)) {
      *finding =
          finding_for_line(analysis, findings, process, event, "default-stream", SEVERITY_WARNING);
      if (!(*finding)->message) describe_wrong_stream(*finding, process, event);
    }
    seen[event->site] = true;
    if (*finding) (*finding)->cost.count++;
  }
}

static void append_backtrace(GString *text, const Process *process, uint32_t site,
                             const char *message) {
  g_autoptr(GString) lines = g_string_new("");
  g_string_printf(lines, "gpuguard: process %d: %s\n", process->pid, message);
  const Stack *stack = site_stack(process, site);
  for (unsigned i = 0; i < stack->count; i++) {
    const Frame *frame = &stack->frames[i];
    g_autofree char *place = frame_describe(frame);
    g_string_append_printf(lines, "  #%-2u %s at %s\n", i, frame->function ? frame->function : "??",
                           place);
  }
  append_terminal_lines(text, lines->str);
}

static void report_forbidden(Analysis *analysis, GHashTable *findings, const Process *process,
                             const Event *event) {
  const Rule *rule = rule_find(process_string(process, event->handle));
  if (!rule) return;
  Finding *finding = finding_for_line(analysis, findings, process, event, rule->id, SEVERITY_ERROR);
  finding->cost.count++;
  if (finding->message) return;
  if (strcmp(rule->id, "default-stream") == 0) {
    describe_wrong_stream(finding, process, event);
  } else {
    finding->message = g_strdup_printf("%s in a hot region breaks --abort-on %s",
                                       process_site(process, event->site)->call, rule->id);
  }
  g_autoptr(GString) text = g_string_new("");
  append_backtrace(text, process, event->site, finding->message);
  Stall *stall = analysis_add_stall(analysis, NULL);
  stall->finding = finding;
  stall->phrase = g_intern_string(text->str);
}

void forbidden_calls_find(Analysis *analysis) {
  const Process *process = analysis->process;
  g_autoptr(GHashTable) findings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (Cursor cursor = cursor_start(process); process->has_forbidden && cursor_next(&cursor);) {
    if (cursor.event.flags & CALL_FORBIDDEN)
      report_forbidden(analysis, findings, process, &cursor.event);
  }
}
