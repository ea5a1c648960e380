// The ledger of the last minute, in a few lines. Of several processes it is the main one's, as in
// the report.
#include "report/escape.h"
#include "report/writers.h"
#include "run/profile/ranks/ranks.h"
#include "run/view/live/live.h"
#include "run/view/view.h"

static void add_line(GPtrArray *lines, const char *text) {
  GString *safe = g_string_new("");
  append_terminal_text(safe, text);
  g_ptr_array_add(lines, g_string_free(safe, FALSE));
}

static void append_step(GString *out, const Profile *profile) {
  double step_us = profile_per_step(profile, profile->all.us);
  Unit unit = unit_for(step_us);
  append_in_unit(g_string_append(out, "step "), step_us, unit);
  g_string_append_printf(out, " (p99 %.*f), GPU idle %.0f%%, ", unit.decimals,
                         profile_step_quantile(profile, 0.99) / unit.us,
                         100 * profile->all.idle_us / MAX(profile->all.us, 1e-9));
  append_count(out, (size_t)profile->all.steps, "step");
}

static void add_causes(GPtrArray *lines, const Result *result, const LoopTotals *loop, guint most) {
  const Profile *profile = loop->profile;
  Unit unit = unit_for(profile_per_step(profile, profile->all.us));
  g_autoptr(GArray) causes = idle_causes_of(result, loop);
  for (guint i = 0; i < causes->len && lines->len < most; i++) {
    const IdleCause *cause = &g_array_index(causes, IdleCause, i);
    if (cause->us < folded_share * profile->all.us) break;
    g_autofree char *line = g_strdup_printf(
        "  %5.*f %s  %-15s  %s  %s", unit.decimals, profile_per_step(profile, cause->us) / unit.us,
        unit.name, cause->rule ? cause->rule : "unexplained", cause->place ? cause->place : "",
        cause->phrase ? cause->phrase : "");
    add_line(lines, g_strchomp(line));
  }
}

static void append_remark(GString *out, const char *format, double value) {
  g_string_append_printf(g_string_append(out, out->len ? "; " : ""), format, value);
}

static GString *remarks_on(const Job *job, const Result *main, const LoopTotals *loop) {
  const Profile *profile = loop->profile;
  GString *out = g_string_new("");
  if (collectives_alone_us(loop) >= folded_share * profile->all.us)
    append_remark(out, "only collectives run for %.0f%% of a step",
                  100 * collectives_alone_us(loop) / profile->all.us);
  double between_us = profile->phase_us[PHASE_BETWEEN_REQUESTS], bytes = 0, idlest = 0;
  if (between_us > 0)
    append_remark(out, "between requests %.0f%% of the time",
                  100 * between_us / (between_us + profile->all.us));
  for (guint i = 0; main->knows_memory && i < main->held->len; i++) {
    const Held *held = &g_array_index(main->held, Held, i);
    bytes += held->device >= 0 ? (double)held->bytes : 0;
  }
  if (bytes >= 1e7) append_remark(out, "device memory %.2f GB", bytes / 1e9);
  for (guint i = 0; i < job->results->len; i++) {
    const LoopTotals *loop = job_result(job, i) == main ? NULL : timed_loop(job_result(job, i));
    if (loop) idlest = MAX(idlest, profile_worst_idle_percent(loop->profile));
  }
  if (idlest > 0) append_remark(out, "the idlest other process: %.0f%%", idlest);
  if (job_seen_share(job) < 0.995)
    append_remark(out, "%.0f%% of the calls seen", 100 * job_seen_share(job));
  return out;
}

GPtrArray *panel_lines(const Job *recent, bool hangs, guint most) {
  GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
  const Result *main = job_main_result(recent);
  const LoopTotals *loop = main ? timed_loop(main) : NULL;
  g_autoptr(GString) head =
      g_string_new(hangs ? "gpuguard: THE JOB HANGS. " : "gpuguard, last minute: ");
  if (loop && result_is_rank(main)) g_string_append_printf(head, "rank %d, ", main->place.rank);
  if (loop)
    append_step(head, loop->profile);
  else
    g_string_append(head, main && main->calls ? "no steady steps" : "no GPU calls");
  add_line(lines, head->str);
  if (!loop) return lines;
  g_autoptr(GString) remarks = remarks_on(recent, main, loop);
  add_causes(lines, main, loop, most - (remarks->len > 0));
  if (remarks->len) add_line(lines, g_string_prepend(remarks, "  ")->str);
  return lines;
}
