// What a change brings about. A finding on a line that did not change is new if the earlier
// revision has none as grave on that line, which is found by the difference between the two texts.
#include "check/gate/reach.h"
#include "check/gate/survey.h"

static char *place_key(const Finding *finding, const char *path, int line) {
  return g_strdup_printf("%s %d %d %s", finding->rule, line, finding->column, path);
}

// A place to one more than the severity of its finding.
static GHashTable *index_places(const Survey *before) {
  GHashTable *places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  const GPtrArray *findings = before->context->findings;
  for (guint i = 0; i < findings->len; i++) {
    const Finding *finding = findings->pdata[i];
    char *key = place_key(finding, finding->path, finding->line);
    guint known = GPOINTER_TO_UINT(g_hash_table_lookup(places, key));
    g_hash_table_insert(places, key, GUINT_TO_POINTER(MAX(known, finding->severity + 1)));
  }
  return places;
}

// `places` is NULL if there is no earlier revision.
static bool is_new(const Finding *finding, GHashTable *places, const Since *since) {
  GBytes *content = since->content_of(finding->path, since->data);
  int last = MAX(finding->end_line, finding->line);
  if (changes_touch_lines(since->changes, finding->path, content, finding->line, last)) return true;
  if (!places) return false;
  int line = finding->line;
  const char *path = changes_earlier_place(since->changes, finding->path, content, &line);
  g_autofree char *key = place_key(finding, path, line);
  return GPOINTER_TO_UINT(g_hash_table_lookup(places, key)) <= finding->severity;
}

// A file that changed and was not asked about is somebody else's to check.
static bool is_within_reach(const Since *since, const char *path) {
  return since->is_asked(path, since->data) ||
         (since->looks_elsewhere && !changes_touch_file(since->changes, path));
}

static GPtrArray *calls_under_new_names(const Survey *before, const Changes *changes) {
  GPtrArray *calls = calls_new();
  for (guint i = 0; i < before->calls->len; i++) {
    StallingCall call = *(const StallingCall *)before->calls->pdata[i];
    call.path = (char *)changes_later_path(changes, call.path);
    call.callee_path = (char *)changes_later_path(changes, call.callee_path);
    calls_add(calls, call);
  }
  return calls;
}

static void add_new_calls(const Survey *now, const Survey *before, const Since *since,
                          const Report *unreported, Report *added) {
  g_autoptr(GPtrArray) known = calls_under_new_names(before, since->changes);
  g_autofree CallNovelty *novelty = calls_compare(now->calls, known, NULL);
  g_autoptr(Report) found = report_new("check");
  reach_report_new(now->calls, novelty, unreported->findings, found);
  g_autoptr(GHashTable) lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (guint i = 0; i < now->asked->findings->len; i++) {
    const Finding *finding = now->asked->findings->pdata[i];
    g_hash_table_add(lines, place_key(finding, finding->path, finding->line));
  }
  gsize count = 0;
  g_autofree Finding **all = (Finding **)g_ptr_array_steal(found->findings, &count);
  for (size_t i = 0; i < count; i++) {
    bool is_first = g_hash_table_add(lines, place_key(all[i], all[i]->path, all[i]->line));
    report_add(is_first && is_within_reach(since, all[i]->path) ? added : found, all[i]);
  }
}

void survey_keep_new(Survey *now, const Survey *before, const Since *since, Report *added) {
  g_autoptr(GHashTable) places = before ? index_places(before) : NULL;
  g_autoptr(Report) unreported = report_new("check");
  Report *const reports[] = {now->asked, now->context};
  for (size_t which = 0; which < G_N_ELEMENTS(reports); which++) {
    bool keeps_all = reports[which] == now->asked && !since->changed_lines_only;
    gsize count = 0;
    g_autofree Finding **all = (Finding **)g_ptr_array_steal(reports[which]->findings, &count);
    for (size_t i = 0; i < count; i++) {
      bool stays =
          keeps_all || (is_within_reach(since, all[i]->path) && is_new(all[i], places, since));
      report_add(stays ? now->asked : unreported, all[i]);
    }
  }
  if (before) add_new_calls(now, before, since, unreported, added);
}
