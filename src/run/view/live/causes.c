#include "report/files.h"
#include "run/profile/ranks/ranks.h"
#include "run/view/live/live.h"

Job *job_settle(Job *job) {
  g_autofree Result **settled = g_new(Result *, job->results->len);
  Ranks *ranks = ranks_compare(job);
  for (guint i = 0; i < job->results->len; i++)
    settled[i] = ranks_settle(ranks, job_result(job, i));
  ranks_free(ranks);
  for (guint i = 0; i < job->results->len; i++) {
    if (!settled[i]) continue;
    result_free(job_result(job, i));
    job->results->pdata[i] = settled[i];
  }
  return job;
}

const LoopTotals *timed_loop(const Result *result) {
  const LoopTotals *loop = result_main_loop(result);
  return loop && loop->profile && loop->profile->all.steps > 0 ? loop : NULL;
}

static void cause_clear(void *element) {
  g_free(((IdleCause *)element)->place);
}

static int largest_first(const void *a, const void *b) {
  double first = ((const IdleCause *)a)->us, second = ((const IdleCause *)b)->us;
  return (first < second) - (first > second);
}

// One line may have several entries under a rule, which differ in a library's line.
static void add_cause(GArray *causes, IdleCause cause) {
  for (guint i = 0; i < causes->len; i++) {
    IdleCause *other = &g_array_index(causes, IdleCause, i);
    if (g_strcmp0(other->rule, cause.rule) != 0 || g_strcmp0(other->place, cause.place) != 0)
      continue;
    other->us += cause.us;
    cause_clear(&cause);
    return;
  }
  g_array_append_val(causes, cause);
}

GArray *idle_causes_of(const Result *result, const LoopTotals *loop) {
  const Profile *profile = loop->profile;
  GArray *causes = g_array_new(FALSE, FALSE, sizeof(IdleCause));
  g_array_set_clear_func(causes, cause_clear);
  double unexplained_us = profile->all.idle_us;
  for (guint i = 0; i < result->entries->len; i++) {
    const Entry *entry = result_entry(result, i);
    const Finding *finding = entry->finding;
    double us = profile_charged_us(profile, NULL, i + 1) * profile->all.steps;
    bool waits = !finding && us > 0 && i + 1 == result_collectives_id(result);
    if (waits) {
      add_cause(causes, (IdleCause){"collective", NULL, "waits for other ranks", us});
      unexplained_us -= us;
    }
    if (!finding || us <= 0) continue;
    char *place = g_strdup_printf("%s%s%.0d", path_shorten(finding->path), finding->line ? ":" : "",
                                  finding->line);
    add_cause(causes, (IdleCause){finding->rule, place, entry->phrase, us});
    unexplained_us -= us;
  }
  if (unexplained_us > 0) add_cause(causes, (IdleCause){.us = unexplained_us});
  g_array_sort(causes, largest_first);
  return causes;
}

double collectives_alone_us(const LoopTotals *loop) {
  double us = 0;
  for (guint i = 0; loop->peers && i < loop->peers->collectives->len; i++)
    us += g_array_index(loop->peers->collectives, CollectiveTotals, i).alone_us;
  return us;
}

char *process_label(const Result *result) {
  return result_is_rank(result) ? g_strdup_printf("rank %d", result->place.rank)
                                : g_strdup_printf("%d", result->pid);
}
