#include "check/gate/survey.h"

#include "check/gate/reach.h"

Survey survey_new(void) {
  return (Survey){report_new("check"), report_new("check"), calls_new()};
}

void survey_clear(Survey *survey) {
  report_free(survey->asked);
  report_free(survey->context);
  g_clear_pointer(&survey->calls, g_ptr_array_unref);
}

void survey_sort_out(Survey *survey, IsAsked is_asked, void *data) {
  gsize count = 0;
  g_autofree Finding **all = (Finding **)g_ptr_array_steal(survey->asked->findings, &count);
  for (size_t i = 0; i < count; i++)
    report_add(is_asked(all[i]->path, data) ? survey->asked : survey->context, all[i]);
}

void survey_prune_calls(Survey *survey) {
  g_autoptr(GPtrArray) all = g_ptr_array_new();
  g_ptr_array_extend(all, survey->asked->findings, NULL, NULL);
  g_ptr_array_extend(all, survey->context->findings, NULL, NULL);
  reach_keep_leading_to(survey->calls, all);
  reach_mark_leading_to(survey->calls, survey->asked->findings);
}

// Moves the findings that the baseline lists.
static void take_listed(Report *report, const Baseline *baseline, PathNamer name_of,
                        Report *listed) {
  g_autoptr(GPtrArray) matches = baseline_match(baseline, report, name_of);
  gsize count = 0;
  g_autofree Finding **all = (Finding **)g_ptr_array_steal(report->findings, &count);
  for (size_t i = 0; i < count; i++) report_add(matches->pdata[i] ? listed : report, all[i]);
}

size_t survey_apply_baseline(Survey *survey, const Baseline *baseline, PathNamer name_of,
                             Report *added) {
  g_autoptr(Report) listed = report_new("check");
  take_listed(survey->asked, baseline, name_of, listed);
  size_t count = listed->findings->len;
  take_listed(survey->context, baseline, name_of, listed);
  const GPtrArray *known = baseline_calls(baseline);
  if (!known) return count;
  g_autofree CallNovelty *novelty = calls_compare(survey->calls, known, name_of);
  reach_report_new(survey->calls, novelty, listed->findings, added);
  return count;
}
