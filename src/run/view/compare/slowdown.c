// Whether a step got slower than a limit allows, by more than the spread of the steps explains.
#include <math.h>

#include "report/error.h"
#include "run/view/compare/compare.h"

bool slowdown_check_run(const SavedRun *run, GError **error) {
  return run->mean.us > 0 ||
         error_set(error, "%s has no step time for --max-slowdown; --stalls-only measures none",
                   run->path);
}

// 0.1.0 may have taken an inner or an outer loop. Then the same calls make another number of steps.
bool steps_are_unlike(const SavedRun *old, const SavedRun *new) {
  return old->has_ledger != new->has_ledger &&fabs(new->calls - old->calls) <
                                0.1 * old->calls &&MAX(old->steps, new->steps) >
                                1.5 * MIN(old->steps, new->steps);
}

// A run that doesn't tell its spread is taken to be as steady as the other.
static Estimate mean_of(const SavedRun *run, const SavedRun *other) {
  if (run->has_margins) return run->mean;
  return (Estimate){run->mean.us, run->mean.us * other->mean.margin_us / other->mean.us};
}

static bool surely_above(Estimate old, Estimate new, double factor) {
  return new.us - factor *old.us > hypot(new.margin_us, factor * old.margin_us);
}

Slowdown slowdown_measure(const SavedRun *old, const SavedRun *new, double limit) {
  Estimate before = mean_of(old, new), after = mean_of(new, old);
  double ratio = after.us / before.us, factor = 1 + limit / 100;
  Slowdown slowdown = {
      limit, 100 * (ratio - 1), 100 * hypot(after.margin_us, ratio * before.margin_us) / before.us,
      ratio > factor ? SLOWDOWN_IN_SPREAD : SLOWDOWN_MET, old->has_ledger != new->has_ledger};
  // One long pause widens the mean's margin, and must not hide that most steps got slower.
  bool most_are_slower =
      old->has_margins && new->has_margins &&surely_above(old->median, new->median, factor);
  if (ratio > factor && (most_are_slower || surely_above(before, after, factor)))
    slowdown.verdict = SLOWDOWN_EXCEEDED;
  else if (new->partial)
    slowdown.verdict = SLOWDOWN_ON_A_PART;
  return slowdown;
}

bool slowdown_judge(const SavedRun *old, const SavedRun *new, double limit, Slowdown *slowdown,
                    GError **error) {
  if (!slowdown_check_run(old, error) || !slowdown_check_run(new, error)) return false;
  if (steps_are_unlike(old, new)) {
    return error_set(error,
                     "%s has %.0f steps and %s has %.0f, for about the same calls: they take "
                     "different loops as the step. Write a new report, or give --step",
                     old->path, old->steps, new->path, new->steps);
  }
  *slowdown = slowdown_measure(old, new, limit);
  return true;
}
