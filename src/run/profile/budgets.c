#include "run/profile/budgets.h"

#include <math.h>
#include <string.h>

#include "report/error.h"
#include "report/escape.h"
#include "run/profile/verdicts.h"

static const struct {
  const char *rule, *short_name;
} KINDS[] = {{"readback", "readback"},
             {"blocking-upload", "upload"},
             {"sync", "sync"},
             {"hot-alloc", "alloc"}};

static bool parse_item(char *item, const char *region, GArray *budgets, GError **error) {
  char *equals = strchr(item, '='), *end = NULL;
  double limit = equals ? g_ascii_strtod(g_strstrip(equals + 1), &end) : -1;
  if (!isfinite(limit) || limit < 0 || end == equals + 1 || *end) {
    return error_set(error, "'%s' is not a budget: write KIND=N, such as readback=0", item);
  }
  *equals = '\0';
  const char *kind = g_strstrip(item);
  guint before = budgets->len;
  for (size_t i = 0; i < G_N_ELEMENTS(KINDS); i++) {
    if (!g_ascii_strcasecmp(kind, "all") || !g_ascii_strcasecmp(kind, KINDS[i].rule) ||
        !g_ascii_strcasecmp(kind, KINDS[i].short_name)) {
      g_array_append_vals(budgets, &(Budget){region, KINDS[i].rule, limit}, 1);
    }
  }
  return budgets->len > before ||
         error_set(error, "a budget is for readback, upload, sync, alloc or all, not '%s'", kind);
}

// So that "all=0,readback=1" allows one readback.
static void drop_overridden(GArray *budgets) {
  for (guint i = budgets->len; i-- > 0;) {
    for (guint later = i + 1; later < budgets->len; later++) {
      const Budget *a = &g_array_index(budgets, Budget, i), *b = a + (later - i);
      if (a->region != b->region || a->rule != b->rule) continue;
      g_array_remove_index(budgets, i);
      break;
    }
  }
}

bool budgets_parse(const char *text, GArray *budgets, GError **error) {
  const char *colon = strrchr(text, ':');
  g_autofree char *region = colon ? g_strstrip(g_strndup(text, colon - text)) : NULL;
  g_auto(GStrv) items = g_strsplit(colon ? colon + 1 : text, ",", -1);
  if (!*items) return error_set(error, "'%s' is not a budget: it has no KIND=N", text);
  for (char **item = items; *item; item++) {
    if (!parse_item(*item, g_intern_string(region), budgets, error)) return false;
  }
  drop_overridden(budgets);
  return true;
}

// Without a region, only whether there are any: each stall knows the steps of its own loops.
static uint64_t steps_under(const Budget *budget, const Job *job) {
  uint64_t steps = 0;
  for (guint i = 0; i < job->results->len; i++) {
    const Result *result = job_result(job, i);
    steps += budget->region ? result_steps_in_region(result, budget->region) : result->loops->len;
  }
  return steps;
}

static double share_of(const Stall *stall, const Budget *budget, uint64_t steps) {
  if (!stall->finding || strcmp(stall->finding->rule, budget->rule) != 0) return 0;
  if (!budget->region) return stall->per_step;
  return (double)name_counts_get(stall->in_regions, budget->region) / (double)steps;
}

static void record_verdict(Report *report, const Budget *budget, double measured, bool within,
                           bool partial) {
  const char *verdict = !within ? "exceeded" : partial ? "not judged, on a part of the run" : "met";
  json_t *list = json_object_get(report->summary, "budgets");
  json_array_append_new(list, json_pack("{s:o, s:s, s:f, s:f, s:b}", "region",
                                        budget->region ? json_text(budget->region) : json_null(),
                                        "rule", budget->rule, "limit", budget->limit, "per_step",
                                        measured, "met", within && !partial));
  g_string_append_printf(report->footer, "Budget %s: %.3g %s per step%s%s; the limit is %g.\n",
                         verdict, measured, budget->rule, budget->region ? " in " : "",
                         budget->region ? budget->region : "", budget->limit);
}

enum { WITHIN = 1, OVER = 2 };

static bool judge(const Budget *budget, const Job *job, Analysis *analysis, uint8_t *verdicts,
                  GError **error) {
  uint64_t steps = steps_under(budget, job);
  if (!steps && budget->region) {
    return error_set(error, "the program never entered the budget's region '%s'", budget->region);
  }
  if (!steps) return error_set(error, "the run has no steady state to hold to a budget");
  const GPtrArray *stalls = analysis->stalls;
  double measured = 0;
  for (guint id = 1; id < stalls->len; id++) measured += share_of(stalls->pdata[id], budget, steps);
  bool met = measured <= budget->limit * (1 + 1e-9);
  for (guint id = 1; id < stalls->len; id++) {
    if (share_of(stalls->pdata[id], budget, steps) > 0) verdicts[id] |= met ? WITHIN : OVER;
  }
  bool partial = !job_is_whole(job);
  record_verdict(analysis->report, budget, measured, met, partial);
  return true;
}

bool budgets_apply(const GArray *budgets, const Job *job, Analysis *analysis, GError **error) {
  if (!budgets->len) return true;
  json_object_set_new(analysis->report->summary, "budgets", json_array());
  g_autofree uint8_t *verdicts = g_new0(uint8_t, analysis->stalls->len);
  for (guint i = 0; i < budgets->len; i++) {
    if (!judge(&g_array_index(budgets, Budget, i), job, analysis, verdicts, error)) return false;
  }
  for (guint id = 1; id < analysis->stalls->len; id++) {
    Finding *finding = ((Stall *)analysis->stalls->pdata[id])->finding;
    if (verdicts[id]) finding->severity = verdicts[id] & OVER ? SEVERITY_ERROR : SEVERITY_NOTE;
  }
  return true;
}
