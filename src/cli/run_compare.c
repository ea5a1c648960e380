#include "cli/run_compare.h"

#include <string.h>

#include "report/baseline.h"
#include "report/error.h"
#include "report/escape.h"
#include "report/files.h"
#include "report/hidden_text.h"
#include "report/writers.h"
#include "run/rules/blame.h"
#include "workspace/project.h"

enum { MAX_LISTED = 10 };

bool run_baseline_check(const char *path, GError **error) {
  g_autoptr(Baseline) baseline = path ? baseline_load(path, "run", error) : NULL;
  return !path || baseline;
}

static const char *text_of(const json_t *object, const char *key) {
  const char *text = json_string_value(json_object_get(object, key));
  return text ? text : "";
}

static double number_of(const json_t *object, const char *key) {
  return json_number_value(json_object_get(object, key));
}

// The script or module for an interpreter, else the executable.
static char *program_of(const char *command) {
  g_auto(GStrv) words = g_strsplit(command, " ", -1);
  char *name = g_path_get_basename(words[0] ? words[0] : "");
  for (char **word = words + 1; g_str_has_prefix(name, "python") && *word; word++) {
    if (**word == '[') break;  // the hash of the arguments
    if (**word == '-') continue;
    g_free(name);
    return g_path_get_basename(*word);
  }
  return name;
}

static bool share_a_hot_line(const json_t *old_summary, const json_t *summary) {
  const json_t *old = json_object_get(old_summary, "hot_lines"),
               *new = json_object_get(summary, "hot_lines");
  g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (size_t i = 0; i < json_array_size(old); i++)
    g_hash_table_add(known, line_fingerprint(text_of(json_array_get(old, i), "source")));
  size_t shared = 0;
  for (size_t i = 0; i < json_array_size(new); i++) {
    g_autofree char *text = line_fingerprint(text_of(json_array_get(new, i), "source"));
    shared += *text && g_hash_table_contains(known, text);
  }
  return 2 * shared > MIN(json_array_size(old), json_array_size(new));
}

// A renamed program is still the same one if most of its hot lines are.
static bool check_same_program(const char *path, const json_t *old_summary, const char *command,
                               const json_t *summary, GError **error) {
  const json_t *processes = json_object_get(old_summary, "processes");
  g_autofree char *program = program_of(command);
  g_autofree char *old_program = NULL;
  for (size_t i = 0; i < json_array_size(processes); i++) {
    g_free(old_program);
    old_program = program_of(text_of(json_array_get(processes, i), "command"));
    if (g_str_equal(old_program, program)) return true;
  }
  return !old_program || share_a_hot_line(old_summary, summary) ||
         error_set(error, "%s is the report of another program: %s, not %s", path, old_program,
                   program);
}

bool runs_check_same_program(const SavedRun *old, const SavedRun *new, GError **error) {
  const json_t *process, *busiest = NULL;
  size_t i;
  json_array_foreach(json_object_get(new->summary, "processes"), i, process) {
    if (number_of(process, "calls") > number_of(busiest, "calls")) busiest = process;
  }
  return !busiest || check_same_program(old->path, old->summary, text_of(busiest, "command"),
                                        new->summary, error);
}

static void describe_step_change(GString *text, double before, double now) {
  if (before <= 0 || now <= 0) return;
  g_string_append(text, " a step went from ");
  append_duration(text, before);
  g_string_append(text, " to ");
  append_duration(text, now);
  g_string_append_printf(text, " (%+.0f%%);", 100 * (now - before) / before);
}

// Every program has some host time, and its small lines differ from run to run.
static bool comes_and_goes(const char *rule, const char *severity) {
  return rule_is_idle_cause(rule) && (!*severity || g_str_equal(severity, "note"));
}

static json_t *list_gone(const json_t *entries, const GPtrArray *matches) {
  g_autoptr(GHashTable) kept = g_hash_table_new(NULL, NULL);
  for (guint i = 0; i < matches->len; i++) g_hash_table_add(kept, matches->pdata[i]);
  json_t *gone = json_array();
  for (size_t i = 0; i < json_array_size(entries); i++) {
    const json_t *entry = json_array_get(entries, i);
    if (g_hash_table_contains(kept, entry) ||
        comes_and_goes(text_of(entry, "rule"), text_of(entry, "severity")))
      continue;
    json_array_append_new(gone, json_pack("{s:s,s:s,s:I,s:f}", "rule", text_of(entry, "rule"),
                                          "path", text_of(entry, "path"), "line",
                                          json_integer_value(json_object_get(entry, "line")),
                                          "blocked_us", number_of(entry, "blocked_us")));
  }
  return gone;
}

// With these, the report can be the next baseline.
static json_t *list_accepted(const Report *report, const GPtrArray *matches) {
  json_t *accepted = json_array();
  for (guint i = 0; i < matches->len; i++) {
    const Finding *finding = report->findings->pdata[i];
    if (!matches->pdata[i]) continue;
    json_array_append_new(
        accepted,
        json_pack("{s:s,s:s,s:o,s:i,s:o,s:o,s:O*,s:O*}", "rule", finding->rule, "severity",
                  severity_name(finding->severity), "path", json_text(path_shorten(finding->path)),
                  "line", finding->line, "scope", json_text(finding->scope), "source",
                  json_text(finding->source), "per_step",
                  json_object_get(finding->extra, "per_step"), SOURCE_HIDDEN_FIELD,
                  json_object_get(finding->extra, SOURCE_HIDDEN_FIELD)));
  }
  return accepted;
}

static void describe_gone(GString *text, const json_t *gone) {
  for (size_t i = 0; i < MIN(json_array_size(gone), MAX_LISTED); i++) {
    const json_t *entry = json_array_get(gone, i);
    json_int_t line = json_integer_value(json_object_get(entry, "line"));
    g_string_append_printf(text, "  gone: %s at %s", text_of(entry, "rule"),
                           text_of(entry, "path"));
    g_string_append_printf(text, line ? ":%" JSON_INTEGER_FORMAT "\n" : "\n", line);
  }
}

// An accepted stall that now comes more often is shown, though it fails nothing.
static void describe_more_frequent(GString *text, const Report *report, const GPtrArray *matches) {
  for (guint i = 0; i < matches->len; i++) {
    const Finding *finding = report->findings->pdata[i];
    double before = number_of(matches->pdata[i], "per_step"),
           now = number_of(finding->extra, "per_step");
    if (before > 0 && now > 1.5 * before)
      g_string_append_printf(text, "  more often: %s at %s:%d, from %g to %g per step\n",
                             finding->rule, project_relative_path(finding->path), finding->line,
                             before, now);
  }
}

bool run_compare(const char *path, const char *command, Report *report, GError **error) {
  g_autoptr(Baseline) baseline = baseline_load(path, "run", error);
  if (!baseline) return false;
  const json_t *old_summary = json_object_get(baseline_document(baseline), "summary");
  if (!check_same_program(path, old_summary, command, report->summary, error)) return false;
  g_autoptr(GPtrArray) matches = baseline_match(baseline, report, project_relative_path);
  json_t *gone = list_gone(json_object_get(baseline_document(baseline), "findings"), matches);
  guint fresh = 0, same = 0;
  for (guint i = 0; i < matches->len; i++) {
    const Finding *finding = report->findings->pdata[i];
    if (!comes_and_goes(finding->rule, severity_name(finding->severity)))
      *(matches->pdata[i] ? &same : &fresh) += 1;
  }
  double before = number_of(old_summary, "step_us");

  GString *text = report->headline;
  g_string_append_printf(text, "Against %s:", path);
  describe_step_change(text, before, number_of(report->summary, "step_us"));
  g_string_append_printf(text, " %u new, %zu gone, %u as before.\n", fresh, json_array_size(gone),
                         same);
  describe_gone(text, gone);
  describe_more_frequent(text, report, matches);
  json_object_set_new(report->summary, "baseline",
                      json_pack("{s:o,s:o*,s:i,s:o,s:o}", "path", json_text(path), "step_us",
                                before > 0 ? json_real(before) : NULL, "new", (int)fresh, "gone",
                                gone, "accepted", list_accepted(report, matches)));
  return true;
}
