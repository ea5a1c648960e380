#include "run/profile/idle_limit.h"

#include "report/error.h"

bool idle_limit_apply(double percent, const Ledger *ledger, Analysis *analysis, bool *exceeded,
                      GError **error) {
  if (!ledger) return error_set(error, "the run has no steady state to hold to --max-idle");
  double own = profile_worst_idle_percent(ledger->profile);
  double worst = MAX(own, ledger->idlest_other ? ledger->other_idle_percent : 0);
  *exceeded = worst > percent;
  bool doubtful =
      !*exceeded && own + 100 * ledger->doubtful_us / MAX(ledger->step_us, 1e-9) > percent;
  if (doubtful)
    report_skip(analysis->report, NULL,
                "--max-idle needs the other ranks, to tell waiting in collectives from work");
  bool untimed = false;
  for (guint i = 0; i < ledger->job->results->len; i++) {
    const Result *result = job_result(ledger->job, i);
    untimed |= result->calls && !result->timed && !result->retired;
  }
  if (untimed)
    report_skip(analysis->report, NULL, "--max-idle can't judge what ran with --stalls-only");
  bool partial = doubtful || untimed || !job_is_whole(ledger->job);
  for (guint i = 0; own > percent && i < ledger->rows->len; i++) {
    Finding *finding = ledger_row(ledger, i)->stall->finding;
    if (!finding) continue;
    finding->severity = SEVERITY_ERROR;
    break;
  }
  json_object_set_new(analysis->report->summary, "max_idle",
                      json_pack("{s:f,s:f,s:b}", "limit", percent, "percent", worst, "met",
                                !*exceeded && !partial));
  g_string_append_printf(
      analysis->report->footer,
      "Idle limit %s: the GPU is idle for %.1f%% of a step; the limit is %g%%.\n",
      *exceeded ? "exceeded"
      : partial ? "not judged, on a part of the run"
                : "met",
      worst, percent);
  return true;
}
