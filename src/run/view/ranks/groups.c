#include "run/view/ranks/groups.h"

#include <math.h>

#include "report/files.h"
#include "report/writers.h"

enum { UNFOLDED = 8, MAX_GROUPS = 12, NAMED_RANGES = 3 };

// Shares of a step.
static const double first_tolerance = 0.05, named_share = 0.05;

static const Finding *named_cause(const RankRow *row) {
  return row->cause_us >= named_share * row->step_us ? row->cause : NULL;
}

int rank_device(const RankRow *row) {
  return row->loop && row->loop->profile->devices->len == 1
             ? profile_device(row->loop->profile, 0)->state.device
             : row->place->device;
}

char *rank_where(const RankRow *row) {
  const char *host = row->place->host ?: "?";
  return rank_device(row) < 0 ? g_strdup(host)
                              : g_strdup_printf("%s GPU %d", host, rank_device(row));
}

char *rank_remark(const RankRow *row) {
  if (!row->loop) return g_strdup("no steady state");
  const Finding *cause = row->straggler ? row->straggler->finding : named_cause(row);
  if (!cause) return g_strdup(row->late ? "late" : "");
  return g_strdup_printf("%s%s %s%s%.0d",
                         !row->late                                   ? ""
                         : row->straggler && row->straggler->in_turns ? "late in turns: "
                                                                      : "late: ",
                         row->straggler ? row->straggler->cause : cause->rule,
                         path_shorten(cause->path), cause->line ? ":" : "", cause->line);
}

static guint count_hosts(const GPtrArray *rows) {
  g_autoptr(GHashTable) hosts = g_hash_table_new(NULL, NULL);
  for (guint i = 0; i < rows->len; i++)
    g_hash_table_add(hosts, (void *)((RankRow *)rows->pdata[i])->place->host);
  return g_hash_table_size(hosts);
}

void append_job_size(GString *out, const Ranks *ranks) {
  g_autoptr(GPtrArray) rows = g_ptr_array_new();
  for (guint i = 0; i < ranks->rows->len; i++) g_ptr_array_add(rows, ranks_row(ranks, i));
  if ((int)rows->len < ranks->size) g_string_append_printf(out, "%u of ", rows->len);
  g_string_append_printf(out, "%d ranks on ", ranks->size);
  append_count(out, count_hosts(rows), "host");
}

static bool same_cause(const Finding *first, const Finding *second) {
  if (!first || !second) return first == second;
  return g_str_equal(first->rule, second->rule) && first->line == second->line &&
         g_str_equal(first->path, second->path);
}

// From a tolerance of a whole step on, only lateness and a missing steady state keep ranks apart.
static bool alike(const RankRow *first, const RankRow *second, double tolerance) {
  if (first->late != second->late || first->straggler != second->straggler ||
      !first->loop != !second->loop)
    return false;
  double most = tolerance * MAX(first->step_us, second->step_us);
  return tolerance >= 1 || (same_cause(named_cause(first), named_cause(second)) &&
                            fabs(first->busy_us - second->busy_us) <= most &&
                            fabs(first->wait_us - second->wait_us) <= most &&
                            fabs(first->idle_us - second->idle_us) <= most);
}

static void group_free(void *element) {
  RankGroup *group = element;
  g_ptr_array_unref(group->rows);
  g_free(group->names);
  g_free(group->where);
  g_free(group->remark);
  g_free(group);
}

// NULL if there would be too many.
static GPtrArray *fold(const Ranks *ranks, double tolerance) {
  g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(group_free);
  for (guint i = 0; i < ranks->rows->len; i++) {
    RankRow *row = ranks_row(ranks, i);
    guint at = ranks->rows->len > UNFOLDED ? 0 : groups->len;
    while (at < groups->len && !alike(&((RankGroup *)groups->pdata[at])->mean, row, tolerance))
      at++;
    if (at == MAX_GROUPS) return NULL;
    if (at == groups->len)
      g_ptr_array_add(groups,
                      g_memdup2(&(RankGroup){g_ptr_array_new(), .mean = *row}, sizeof(RankGroup)));
    g_ptr_array_add(((RankGroup *)groups->pdata[at])->rows, row);
  }
  return g_steal_pointer(&groups);
}

static void describe(RankGroup *group) {
  RankRow *mean = &group->mean;
  guint count = group->rows->len, hosts = count_hosts(group->rows);
  bool one_cause = true;
  for (guint i = 0; i < count; i++)
    one_cause &= same_cause(named_cause(mean), named_cause(group->rows->pdata[i]));
  group->remark = one_cause || mean->late ? rank_remark(mean) : g_strdup("various causes");
  mean->step_us = mean->busy_us = mean->wait_us = mean->idle_us = 0;
  for (guint i = 0; i < count; i++) {
    const RankRow *row = group->rows->pdata[i];
    mean->step_us += row->step_us / count;
    mean->busy_us += row->busy_us / count;
    mean->wait_us += row->wait_us / count;
    mean->idle_us += row->idle_us / count;
  }
  GString *names = g_string_new("");
  append_rank_list(names, group->rows, NAMED_RANGES);
  group->names = g_string_free(names, FALSE);
  group->where = count == 1  ? rank_where(mean)
                 : hosts > 1 ? g_strdup_printf("%u hosts", hosts)
                             : g_strdup(mean->place->host ?: "?");
}

static int late_first(const void *a, const void *b) {
  return (*(RankGroup *const *)b)->mean.late - (*(RankGroup *const *)a)->mean.late;
}

GPtrArray *rank_groups(const Ranks *ranks) {
  GPtrArray *groups = NULL;
  for (int doublings = 0; !groups; doublings++)
    groups = fold(ranks, ldexp(first_tolerance, doublings));
  for (guint i = 0; i < groups->len; i++) describe(groups->pdata[i]);
  g_ptr_array_sort(groups, late_first);
  return groups;
}
