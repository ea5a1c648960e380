// A comparison as text and as JSON; docs/comparing.md describes both.
#include <math.h>

#include "report/escape.h"
#include "run/view/compare/compare.h"
#include "run/view/view.h"

enum { ROWS_SHOWN = 10, LONGEST_KERNEL_NAME = 70 };

static const struct {
  const char *field, *name_field, *title;
} BREAKDOWNS[BREAKDOWN_COUNT] = {
    [BY_CAUSE] = {"causes", "rule", "Idle time, by cause"},
    [BY_LINE] = {"lines", NULL, "GPU time, by line (estimated from samples)"},
    [BY_KERNEL] = {"kernels", "kernel", "GPU time, by kernel (estimated from samples)"},
    [BY_STALL] = {"stalls", "rule", "Time that the host is blocked, by stall"},
};

static bool are_timed(const SavedRun *old, const SavedRun *new) {
  return old->mean.us > 0 && new->mean.us > 0;
}

// 0.1.0 told idle from busy time in another way.
static bool split_alike(const SavedRun *old, const SavedRun *new) {
  return are_timed(old, new) && old->has_ledger == new->has_ledger;
}

static double busy_us(const SavedRun *run) {
  return MAX(run->mean.us - run->idle_us, 0);
}

static void append_times(GString *out, double old_us, double new_us, Unit unit) {
  int decimals = unit.decimals;
  double change = (new_us - old_us) / unit.us;
  g_string_append_printf(out, "  %+7.*f %s  %6.*f → %6.*f  ", decimals,
                         fabs(change) < pow(10, -decimals) / 2 ? 0 : change, unit.name, decimals,
                         old_us / unit.us, decimals, new_us / unit.us);
}

static void append_row(GString *out, const Change *change, Unit unit) {
  const Share *old = change->old, *new = change->new, *share = change->latest;
  append_times(out, old ? old->us : 0, new ? new->us : 0, unit);
  g_autofree char *valid = g_utf8_make_valid(share->name, -1);
  glong length = g_utf8_strlen(valid, -1);
  g_autofree char *name = g_utf8_substring(valid, 0, MIN(length, LONGEST_KERNEL_NAME));
  append_terminal_text(out, name);
  if (length > LONGEST_KERNEL_NAME) g_string_append(out, "…");
  if (length && *share->path) g_string_append(out, "  ");
  append_terminal_text(out, share->path);
  if (share->line) g_string_append_printf(out, ":%d", share->line);
  if (!old || !new) {
    g_string_append(out, old ? " (gone)" : " (new)");
  } else {
    if (old->line != new->line) g_string_append_printf(out, " (was line %d)", old->line);
    if (fabs(new->calls - old->calls) > 0.05 * old->calls)
      g_string_append_printf(out, " (calls: %.4g → %.4g)", old->calls, new->calls);
  }
  g_string_append_c(out, '\n');
}

// Without a step time, the largest row gives the scale.
static void append_table(GString *out, const char *title, const GArray *changes, double step_us,
                         guint rows) {
  double scale_us = step_us ?: changes->len ? fabs(g_array_index(changes, Change, 0).us) : 0;
  double least_us = MAX(folded_share * scale_us, 0.01), rest_old_us = 0, rest_new_us = 0;
  guint shown = 0;
  for (guint i = 0; i < changes->len; i++) {
    const Change *change = &g_array_index(changes, Change, i);
    if (i < rows && fabs(change->us) >= least_us) {
      if (!shown++) g_string_append_printf(out, "%s:\n", title);
      append_row(out, change, unit_for(scale_us));
    } else {
      rest_old_us += change->old ? change->old->us : 0;
      rest_new_us += change->new ? change->new->us : 0;
    }
  }
  if (fabs(rest_new_us - rest_old_us) < least_us) return;
  if (!shown) g_string_append_printf(out, "%s:\n", title);
  append_times(out, rest_old_us, rest_new_us, unit_for(scale_us));
  g_string_append_printf(out, "%u more, together\n", changes->len - shown);
}

void comparison_write_tables(GString *out, const SavedRun *old, const SavedRun *new, guint rows) {
  for (Breakdown breakdown = 0; breakdown < BREAKDOWN_COUNT; breakdown++) {
    // Time blocked is not time lost, so it only stands in for a ledger.
    if (breakdown == BY_STALL && old->has_ledger && new->has_ledger) continue;
    g_autoptr(GArray) changes = changes_between(old, new, breakdown);
    if (changes)
      append_table(out, BREAKDOWNS[breakdown].title, changes, MAX(old->mean.us, new->mean.us),
                   rows);
  }
}

static void append_step(GString *out, const SavedRun *old, const SavedRun *new) {
  Unit unit = unit_for(MAX(old->mean.us, new->mean.us));
  Slowdown slowdown = slowdown_measure(old, new, 0);
  append_in_unit(g_string_append(out, "A step went from "), old->mean.us, unit);
  append_in_unit(g_string_append(out, " to "), new->mean.us, unit);
  g_string_append_printf(out, ": %+.1f%%", slowdown.percent);
  if (old->has_margins || new->has_margins) {
    g_string_append_printf(out, " ± %.1f%%", slowdown.margin);
    if (slowdown.verdict != SLOWDOWN_EXCEEDED &&
        slowdown_measure(new, old, 0).verdict != SLOWDOWN_EXCEEDED)
      g_string_append(out, ", which is within the spread of the steps");
  }
  g_string_append(out, ".\n");
  if (!split_alike(old, new)) return;
  append_times(out, old->idle_us, new->idle_us, unit);
  g_string_append(out, "GPU idle\n");
  append_times(out, busy_us(old), busy_us(new), unit);
  g_string_append(out, "GPU busy\n");
}

static void append_caveat(GString *out, const SavedRun *run, bool holds, const char *caveat) {
  if (!holds) return;
  append_terminal_text(out, run->path);
  g_string_append_printf(out, " %s.\n", caveat);
}

void comparison_write_text(GString *out, const SavedRun *old, const SavedRun *new) {
  if (are_timed(old, new)) append_step(out, old, new);
  comparison_write_tables(out, old, new, ROWS_SHOWN);
  const SavedRun *const runs[] = {old, new};
  for (size_t i = 0; i < G_N_ELEMENTS(runs); i++) {
    const SavedRun *run = runs[i];
    append_caveat(out, run, !run->has_ledger,
                  run->mean.us > 0 ? "has no ledger to compare, and its step may include warm-up"
                                   : "has no step time, so only stalls are compared");
    append_caveat(out, run, run->lacks_findings && !(old->has_ledger && new->has_ledger),
                  "lacks the stalls that its baseline accepted");
    append_caveat(out, run, run->partial, "is of a part of its run");
  }
  append_caveat(out, new, steps_are_unlike(old, new), "seems to take another loop as its step");
  append_caveat(out, new, ledgers_are_unlike(old, new),
                "has the ledger of another of the command's programs");
}

void slowdown_write_text(GString *out, const Slowdown *slowdown) {
  static const char *const VERDICTS[] = {
      [SLOWDOWN_MET] = "met",
      [SLOWDOWN_IN_SPREAD] = "met only within the spread of the steps (more steps narrow it)",
      [SLOWDOWN_EXCEEDED] = "exceeded",
      [SLOWDOWN_ON_A_PART] = "not judged, on a part of the run"};
  g_string_append_printf(out, "Slowdown limit %s: a step", VERDICTS[slowdown->verdict]);
  if (slowdown->program) append_terminal_text(g_string_append(out, " of "), slowdown->program);
  g_string_append_printf(out, " changed by %+.1f%% ± %.1f%%; the limit is %g%%.\n",
                         slowdown->percent, slowdown->margin, slowdown->limit);
  if (slowdown->rough)
    g_string_append(out, "A report of 0.1.0 may count warm-up in its step: write a new one.\n");
}

static json_t *rounded(double value) {
  return json_real(isfinite(value * 1000) ? round(value * 1000) / 1000 : 0);
}

json_t *slowdown_json(const Slowdown *slowdown) {
  return json_pack("{s:f,s:o*,s:o,s:o,s:b}", "limit", slowdown->limit, "program",
                   slowdown->program ? json_text(slowdown->program) : NULL, "percent",
                   rounded(slowdown->percent), "margin", rounded(slowdown->margin), "met",
                   slowdown->verdict == SLOWDOWN_MET || slowdown->verdict == SLOWDOWN_IN_SPREAD);
}

static json_t *times_json(double old_us, double new_us) {
  return json_pack("{s:o,s:o,s:o}", "old_us", rounded(old_us), "new_us", rounded(new_us),
                   "change_us", rounded(new_us - old_us));
}

static json_t *change_json(const Change *change, Breakdown breakdown) {
  const Share none = {0}, *old = change->old ?: &none, *new = change->new ?: &none;
  const Share *share = change->latest;
  json_t *row = json_object();
  if (BREAKDOWNS[breakdown].name_field)
    json_object_set_new(row, BREAKDOWNS[breakdown].name_field, json_text(share->name));
  if (*share->path) {
    json_object_update_new(row, json_pack("{s:o,s:o*,s:o*}", "path", json_text(share->path), "line",
                                          change->new ? json_integer(new->line) : NULL, "old_line",
                                          change->old ? json_integer(old->line) : NULL));
  }
  json_object_update_new(row, times_json(old->us, new->us));
  if (breakdown == BY_LINE || breakdown == BY_KERNEL) {
    json_object_set_new(row, "old_calls", rounded(old->calls));
    json_object_set_new(row, "new_calls", rounded(new->calls));
  }
  return row;
}

json_t *comparison_json(const SavedRun *old, const SavedRun *new) {
  json_t *out =
      json_pack("{s:i,s:s,s:o,s:o,s:b}", "schema", 1, "tool", "diff", "old", json_text(old->path),
                "new", json_text(new->path), "partial", old->partial || new->partial);
  if (are_timed(old, new)) {
    Slowdown slowdown = slowdown_measure(old, new, 0);
    json_t *step = times_json(old->mean.us, new->mean.us);
    json_object_set_new(step, "percent", rounded(slowdown.percent));
    if (old->has_margins || new->has_margins)
      json_object_set_new(step, "margin", rounded(slowdown.margin));
    json_object_set_new(out, "step", step);
  }
  if (split_alike(old, new)) {
    json_object_set_new(out, "idle", times_json(old->idle_us, new->idle_us));
    json_object_set_new(out, "busy", times_json(busy_us(old), busy_us(new)));
  }
  for (Breakdown breakdown = 0; breakdown < BREAKDOWN_COUNT; breakdown++) {
    g_autoptr(GArray) changes = changes_between(old, new, breakdown);
    if (!changes) continue;
    json_t *rows = json_array();
    for (guint i = 0; i < changes->len; i++)
      json_array_append_new(rows, change_json(&g_array_index(changes, Change, i), breakdown));
    json_object_set_new(out, BREAKDOWNS[breakdown].field, rows);
  }
  return out;
}
