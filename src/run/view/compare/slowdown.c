// Whether a step got slower than a limit allows, by more than the spread of the steps explains.
#include <math.h>

#include "report/error.h"
#include "run/view/compare/compare.h"

bool slowdown_check_run(const SavedRun *run, GError **error) {
  return run->mean.us > 0 ||
         error_set(error, "%s has no step time for --max-slowdown; --stalls-only measures none",
                   run->path);
}

static bool name_one_loop(const SavedRun *old, const SavedRun *new) {
  const json_t *before = json_object_get(old->summary, "step_loop");
  const json_t *after = json_object_get(new->summary, "step_loop");
  return old->has_ledger == new->has_ledger && (before == after || json_equal(before, after));
}

// One may have taken an inner or an outer loop. Then the same calls make another number of steps.
bool steps_are_unlike(const SavedRun *old, const SavedRun *new) {
  return !name_one_loop(old, new) && fabs(new->calls - old->calls) < 0.1 * old->calls &&
         MAX(old->steps, new->steps) > 1.5 * MIN(old->steps, new->steps);
}

// A run that doesn't tell its spread is taken to be as steady as the other.
static Estimate mean_of(const SavedRun *run, const SavedRun *other) {
  if (run->has_margins) return run->mean;
  return (Estimate){run->mean.us, run->mean.us * other->mean.margin_us / other->mean.us};
}

static bool surely_above(Estimate old, Estimate new, double factor) {
  return new.us - factor *old.us > hypot(new.margin_us, factor * old.margin_us);
}

static bool quantile_surely_above(Quantile old, Quantile new, double factor) {
  return old.high_us > 0 && surely_above((Estimate){old.us, old.high_us - old.us},
                                         (Estimate){new.us, new.us - new.low_us}, factor);
}

Slowdown slowdown_measure(const SavedRun *old, const SavedRun *new, double limit) {
  Estimate before = mean_of(old, new), after = mean_of(new, old);
  double ratio = after.us / before.us, factor = 1 + limit / 100;
  Slowdown slowdown = {limit, 100 * (ratio - 1),
                       100 * hypot(after.margin_us, ratio * before.margin_us) / before.us,
                       ratio > factor ? SLOWDOWN_IN_SPREAD : SLOWDOWN_MET,
                       .rough = old->has_ledger != new->has_ledger};
  // One long pause widens the mean's margin, and must not hide that many steps got slower. So does
  // a part of the run in which all of them did.
  bool many_are_slower = quantile_surely_above(old->median, new->median, factor) ||
                         quantile_surely_above(old->p90, new->p90, factor);
  if (ratio > factor && (many_are_slower || surely_above(before, after, factor)))
    slowdown.verdict = SLOWDOWN_EXCEEDED;
  else if (new->partial)
    slowdown.verdict = SLOWDOWN_ON_A_PART;
  return slowdown;
}

static const Program *program_at(const SavedRun *run, guint index) {
  return &g_array_index(run->programs, Program, index);
}

static guint count_named(const SavedRun *run, const char *name) {
  guint count = 0;
  for (guint i = 0; i < run->programs->len; i++) count += program_at(run, i)->name == name;
  return count;
}

// Arguments may differ between the runs, but must not where they tell namesakes apart.
static const Program *counterpart(const Program *program, const SavedRun *own,
                                  const SavedRun *other) {
  bool is_alone = count_named(own, program->name) == 1 && count_named(other, program->name) == 1;
  for (guint i = 0; i < other->programs->len; i++) {
    const Program *one = program_at(other, i);
    if (one->name == program->name && (is_alone || one->arguments == program->arguments))
      return one;
  }
  return NULL;
}

static bool lost_the_ledger(const SavedRun *own, const SavedRun *other) {
  const Program *same = own->programs->len ? counterpart(program_at(own, 0), own, other) : NULL;
  return same && same != program_at(other, 0);
}

bool ledgers_are_unlike(const SavedRun *old, const SavedRun *new) {
  return lost_the_ledger(old, new) || lost_the_ledger(new, old);
}

static bool is_worse(const Slowdown *one, const Slowdown *other) {
  bool exceeded = one->verdict == SLOWDOWN_EXCEEDED;
  return exceeded != (other->verdict == SLOWDOWN_EXCEEDED) ? exceeded
                                                           : one->percent > other->percent;
}

// As for --max-idle, one that runs far less than the ledger's is a helper.
static void judge_programs(const SavedRun *old, const SavedRun *new, Slowdown *worst) {
  enum { SHARE = 4 };
  bool has_verdict = !ledgers_are_unlike(old, new);
  for (guint i = 0; i < new->programs->len; i++) {
    const Program *now = program_at(new, i), *before = counterpart(now, new, old);
    if (!before || before->mean.us <= 0 ||
        (before != program_at(old, 0) && now->steady_us * SHARE < program_at(new, 0)->steady_us))
      continue;
    Slowdown own = slowdown_measure(&(SavedRun){.mean = before->mean,
                                                .median = before->median,
                                                .p90 = before->p90,
                                                .has_margins = true},
                                    &(SavedRun){.mean = now->mean,
                                                .median = now->median,
                                                .p90 = now->p90,
                                                .has_margins = true,
                                                .partial = new->partial},
                                    worst->limit);
    own.program = now->name;
    if (!has_verdict || (!i && before == program_at(old, 0)) || is_worse(&own, worst)) *worst = own;
    has_verdict = true;
  }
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
  judge_programs(old, new, slowdown);
  return true;
}
