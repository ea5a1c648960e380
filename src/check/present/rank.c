#include "check/present/rank.h"

#include <string.h>
#include <xxhash.h>

static const char *const FREQUENCY_IDS[] = {
    [FREQUENCY_NEVER] = "never", [FREQUENCY_UNKNOWN] = "unknown",   [FREQUENCY_ONCE] = "once",
    [FREQUENCY_EPOCH] = "epoch", [FREQUENCY_PERIODIC] = "periodic", [FREQUENCY_STEP] = "step",
    [FREQUENCY_INNER] = "inner"};

void rank_weigh(const CheckAnalysis *analysis, Report *report) {
  for (guint i = 0; i < report->findings->len; i++) {
    Finding *finding = report->findings->pdata[i];
    const FindingFacts *facts = query_finding(analysis, finding);
    if (!facts) continue;
    finding->priority.frequency = (int)facts->frequency;
    finding->priority.certainty = (int)facts->stalls + (int)facts->how_often;
  }
}

static int descending(double a, double b) {
  return (a < b) - (a > b);
}

// A wrong result comes before any loss of time.
static bool is_race(const Finding *finding) {
  return strcmp(finding->rule, "stream-race") == 0;
}

static int compare_importance(const void *left, const void *right) {
  const Finding *a = *(Finding *const *)left, *b = *(Finding *const *)right;
  const int orders[] = {descending(a->severity, b->severity),
                        descending(is_race(a), is_race(b)),
                        descending(a->cost.measured, b->cost.measured),
                        descending(a->cost.saving_us, b->cost.saving_us),
                        descending(a->cost.blocked_us, b->cost.blocked_us),
                        descending((double)a->cost.count, (double)b->cost.count),
                        descending(a->priority.frequency, b->priority.frequency),
                        descending(a->priority.certainty, b->priority.certainty)};
  for (size_t i = 0; i < G_N_ELEMENTS(orders); i++) {
    if (orders[i]) return orders[i];
  }
  return 0;
}

// One change mends the findings of a function that run as often and have the same remedy. What was
// measured stands by its own cost.
static gboolean have_one_cause(const void *left, const void *right) {
  const Finding *a = left, *b = right;
  if (a->cost.measured || b->cost.measured || !a->hint) return a == b;
  return a->severity == b->severity && a->priority.frequency == b->priority.frequency &&
         a->cell == b->cell && strcmp(a->rule, b->rule) == 0 && strcmp(a->path, b->path) == 0 &&
         strcmp(a->scope ? a->scope : "", b->scope ? b->scope : "") == 0 &&
         g_strcmp0(a->hint, b->hint) == 0;
}

static guint hash_cause(const void *item) {
  const Finding *finding = item;
  if (finding->cost.measured || !finding->hint) return g_direct_hash(finding);
  const char *scope = finding->scope ? finding->scope : "";
  return (guint)XXH3_64bits_withSeed(
      scope, strlen(scope), XXH3_64bits(finding->path, strlen(finding->path)) + finding->cell);
}

static void number(Finding *finding, int rank, int cause) {
  finding->priority.rank = rank;
  finding->priority.cause = cause;
  if (finding->priority.frequency == FREQUENCY_NEVER) return;
  if (!finding->extra) finding->extra = json_object();
  json_object_set_new(finding->extra, "frequency",
                      json_string(FREQUENCY_IDS[finding->priority.frequency]));
}

// Not in the findings themselves, which are the same whatever else is checked with them.
static void add_to_summary(Report *report, guint cause_count) {
  json_t *ranking = json_array();
  for (guint i = 0; i < cause_count; i++) json_array_append_new(ranking, json_array());
  for (guint i = 0; i < report->findings->len; i++) {
    const Finding *finding = report->findings->pdata[i];
    json_array_append_new(json_array_get(ranking, finding->priority.cause - 1), json_integer(i));
  }
  json_object_set_new(report->summary, "ranking", ranking);
}

static int compare_ranks(const void *left, const void *right) {
  return (*(Finding *const *)left)->priority.rank - (*(Finding *const *)right)->priority.rank;
}

void rank_findings(Report *report, bool reorder) {
  g_autoptr(GPtrArray) sorted = g_ptr_array_new();
  g_ptr_array_extend(sorted, report->findings, NULL, NULL);
  g_ptr_array_sort(sorted, compare_importance);  // stable, so equals stay in order of place
  g_autoptr(GHashTable) by_cause = g_hash_table_new(hash_cause, have_one_cause);
  g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
  for (guint i = 0; i < sorted->len; i++) {
    GPtrArray *group = g_hash_table_lookup(by_cause, sorted->pdata[i]);
    if (!group) {
      g_ptr_array_add(groups, group = g_ptr_array_new());
      g_hash_table_insert(by_cause, sorted->pdata[i], group);
    }
    g_ptr_array_add(group, sorted->pdata[i]);
  }
  int rank = 0;
  for (guint i = 0; i < groups->len; i++) {
    const GPtrArray *group = groups->pdata[i];
    for (guint j = 0; j < group->len; j++) number(group->pdata[j], ++rank, (int)i + 1);
  }
  if (reorder) {
    g_ptr_array_sort(report->findings, compare_ranks);
  } else {
    add_to_summary(report, groups->len);
  }
}
