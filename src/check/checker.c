// For each project: analyse, then apply gpu-ok comments, the configuration, the baseline and
// the comparison with an earlier revision, in that order. Notebook lines become cell lines last, so
// that all before is as for any file.
#include "check/checker.h"

#include <string.h>

#include "check/coverage.h"
#include "check/gate/reach.h"
#include "check/pass.h"
#include "check/present/rank.h"
#include "report/error.h"
#include "report/files.h"
#include "report/suppression.h"
#include "workspace/git.h"
#include "workspace/notebook.h"
#include "workspace/project.h"

static Pass pass_new(Discovery *discovery, const CheckerOptions *options, const FileSet *set,
                     Report *all) {
  return (Pass){
      .discovery = discovery,
      .options = options,
      .set = set,
      .view = {.root = set->root,
               .config = set->config,
               .files = g_array_new(FALSE, FALSE, sizeof(CheckFile))},
      .notebooks =
          g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)notebook_free),
      .survey = survey_new(),
      .summary = all->summary,
      .all = all,
  };
}

static void pass_clear(Pass *pass) {
  g_array_unref(pass->view.files);
  g_hash_table_unref(pass->notebooks);
  if (pass->changes) changes_free(pass->changes);
  g_clear_pointer(&pass->baseline, baseline_free);
  survey_clear(&pass->survey);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pass, pass_clear)

size_t summary_count(const Report *report, const char *key) {
  return (size_t)json_integer_value(json_object_get(report->summary, key));
}

static bool is_asked(const char *path, void *pass) {
  const CheckFile *file = file_set_find(&((Pass *)pass)->view, path);
  return file && file->reported;
}

static GBytes *content_of(const char *path, void *pass) {
  const CheckFile *file = file_set_find(&((Pass *)pass)->view, path);
  return file ? file->content : NULL;
}

static const Baseline *baseline_of(const Pass *pass) {
  return pass->baseline ? pass->baseline : pass->options->baseline;
}

// A revision has its own baseline, if git tracks it.
static bool load_baseline(Pass *pass, GError **error) {
  const CheckerOptions *options = pass->options;
  const char *configured = pass->set->config->baseline;
  if (options->no_baseline || options->writes_baseline || (!options->baseline && !configured))
    return true;
  g_autofree char *path = options->baseline ? g_strdup(baseline_path(options->baseline))
                                            : g_canonicalize_filename(configured, pass->set->root);
  g_autoptr(GBytes) content =
      path && pass->set->revision ? git_file_at(path, pass->set->revision) : NULL;
  if (!content && options->baseline) return true;
  pass->baseline = content ? baseline_parse(path_shorten(path), content, "check", error)
                           : baseline_load(path, "check", error);
  if (!pass->baseline && !options->baseline)
    g_prefix_error(error, "`baseline` in " CONFIG_FILE ": ");
  return pass->baseline != NULL;
}

// A comment is new if the baseline lacks it, or, with no baseline, if the last commit does.
static void mark_forbidden(Pass *pass, GPtrArray *suppressions) {
  const CheckerOptions *options = pass->options;
  bool by_commit = !baseline_of(pass) && !options->writes_baseline;
  bool tried = pass->changes != NULL;
  for (guint i = 0; suppressions && i < suppressions->len; i++) {
    Suppression *comment = suppressions->pdata[i];
    const char *relative = path_below(pass->set->root, comment->path);
    if (config_allows_new_suppressions(pass->set->config, relative)) continue;
    if (by_commit && !tried)
      pass->changes = changes_load(pass->set->root, "HEAD", options->staged, NULL);
    tried = true;
    comment->forbidden =
        !by_commit || !pass->changes ||
        changes_touch_lines(pass->changes, comment->path, content_of(comment->path, pass),
                            comment->line, comment->line);
  }
}

static bool take_outcome(Pass *pass, const CheckOutcome *outcome, GError **error) {
  for (guint i = 0; i < outcome->refused->len; i++) {
    if (!pass_skip_refused(pass, outcome->refused->pdata[i], error)) return false;
  }
  summary_add(pass->summary, "files", outcome->files - outcome->refused->len);
  summary_add(pass->summary, "files_with_syntax_errors", outcome->with_syntax_errors);
  if (outcome->entry_has_no_step) {
    report_skip(pass->all, NULL,
                "--entry %s reaches no step: name the function that runs the steps, as in "
                "FILE:FUNCTION, or mark its loop `gpu-hot`",
                path_shorten(pass->options->entry));
  }
  Survey *survey = &pass->survey;
  reach_suppress(survey->calls, outcome->suppressions);
  g_autoptr(GPtrArray) asked = g_ptr_array_new(), others = g_ptr_array_new();
  for (guint i = 0; i < outcome->suppressions->len; i++) {
    Suppression *comment = outcome->suppressions->pdata[i];
    comment->may_serve_others = pass->options->entry != NULL;
    g_ptr_array_add(is_asked(comment->path, pass) ? asked : others, comment);
  }
  mark_forbidden(pass, asked);
  summary_add(pass->summary, "suppressed", suppressions_apply(asked, survey->asked, true));
  suppressions_apply(others, survey->context, true);
  return true;
}

static void inspect(CheckAnalysis *analysis, Report *report, void *data) {
  Pass *pass = data;
  // Only comparisons need the calls, and `gpu-ok` comments, which may stand on one.
  bool keeps_cold = pass->options->since || pass->options->writes_baseline;
  if (keeps_cold || baseline_of(pass) || pass->all->calls || query_has_suppressions(analysis)) {
    g_ptr_array_unref(pass->survey.calls);
    pass->survey.calls = reach_collect(analysis, report, keeps_cold);
  }
  rank_weigh(analysis, report);
  survey_sort_out(&pass->survey, is_asked, pass);
  if (pass->options->inspect) pass->options->inspect(analysis, report, pass->options->inspect_data);
}

static bool analyse(Pass *pass, GError **error) {
  const CheckerOptions *options = pass->options;
  const Config *config = pass->set->config;
  g_autoptr(GArray) profile =
      options->profile ? profile_locate(options->profile, &pass->view) : NULL;
  CheckRequest request = {
      .root = pass->set->root,
      .files = (const CheckFile *)pass->view.files->data,
      .file_count = pass->view.files->len,
      .api_rows = config->api,
      .api_row_count = config->api_count,
      .profile = profile ? (const CheckProfileLine *)profile->data : NULL,
      .profile_count = profile ? profile->len : 0,
      .entry_path = options->entry ? path_below(pass->set->root, options->entry) : NULL,
      .entry_function = options->entry_function,
      .infer = !config->infer || *config->infer,
      .with_context = true,
      .jobs = options->jobs ? options->jobs : (int)g_get_num_processors(),
      .cache_dir = pass_cache_folder(options),
      .progress = options->progress,
      .progress_data = options->progress_data,
      .inspect = inspect,
      .inspect_data = pass,
  };
  if (options->entry && !request.entry_path)
    return error_set(error, "the entry %s is not in the project %s", options->entry, request.root);
  CheckOutcome outcome = {0};
  bool done = check_project(&request, pass->survey.asked, &outcome, error) &&
              take_outcome(pass, &outcome, error);
  check_outcome_clear(&outcome);
  return done;
}

static bool is_turned_off(Finding *finding, G_GNUC_UNUSED size_t index, void *data) {
  const FileSet *set = ((const Pass *)data)->set;
  return !config_adjust(set->config, path_below(set->root, finding->path), finding);
}

static bool reports_any(const FileSet *set) {
  for (guint i = 0; i < set->files->len; i++) {
    if (g_array_index(set->files, CheckFile, i).reported) return true;
  }
  return false;
}

static bool check_api_rows(const FileSet *set, GError **error) {
  for (unsigned i = 0; i < set->config->api_count; i++) {
    if (check_api_row(&set->config->api[i], error)) continue;
    config_blame_api_row(set->root, &set->config->api[i], error);
    return false;
  }
  return true;
}

// For the findings at new calls.
static void take_added(Pass *pass, Report *added) {
  report_drop(added, is_turned_off, pass);
  report_take(pass->survey.asked, added);
}

static bool take_survey(Pass *pass, bool compares, GError **error) {
  Survey *survey = &pass->survey;
  if (!analyse(pass, error)) return false;
  report_drop(survey->asked, is_turned_off, pass);
  pass_load_sources(pass, survey->asked, NULL);
  const Baseline *baseline = baseline_of(pass);
  if (!compares && !baseline && !pass->all->calls) return true;
  report_drop(survey->context, is_turned_off, pass);
  survey_prune_calls(survey);
  pass_load_sources(pass, survey->context, survey->calls);
  if (!baseline) return true;
  g_autoptr(Report) added = report_new("check");
  summary_add(pass->summary, "baselined",
              survey_apply_baseline(survey, baseline, project_relative_path, added));
  take_added(pass, added);
  survey_sort_out(survey, is_asked, pass);
  return true;
}

static bool changes_touch_named(const Pass *pass) {
  GHashTableIter named;
  g_hash_table_iter_init(&named, pass->discovery->named);
  for (void *path; g_hash_table_iter_next(&named, &path, NULL);) {
    if (changes_touch_tree(pass->changes, path)) return true;
  }
  return false;
}

static bool keep_new(Pass *pass, bool looks_elsewhere, GError **error) {
  const CheckerOptions *options = pass->options;
  const Since since = {pass->changes, options->only_changes, looks_elsewhere, is_asked, content_of,
                       pass};
  g_autoptr(Report) added = report_new("check");
  if (!looks_elsewhere) {
    survey_keep_new(&pass->survey, NULL, &since, added);
    return true;
  }
  g_autoptr(Discovery) earlier =
      discover_earlier(pass->set->root, changes_base(pass->changes), error);
  if (!earlier) return false;
  CheckerOptions as_it_was = *options;
  as_it_was.only_changes = false;
  as_it_was.inspect = NULL;
  g_autoptr(Report) uncounted = report_new("check");
  g_auto(Pass) before = pass_new(earlier, &as_it_was, earlier->sets->pdata[0], uncounted);
  load_baseline(&before, NULL);
  if (!pass_add_files(&before, error) || !take_survey(&before, true, error)) return false;
  survey_keep_new(&pass->survey, &before.survey, &since, added);
  take_added(pass, added);
  return true;
}

static bool run_pass(Pass *pass, GError **error) {
  if (!check_api_rows(pass->set, error)) return false;
  const CheckerOptions *options = pass->options;
  if (options->since) {
    pass->changes = changes_load(pass->set->root, options->since, options->staged, error);
    if (!pass->changes) return false;
  }
  bool compares = options->since && changes_base(pass->changes) && changes_touch_named(pass);
  if (!load_baseline(pass, error) || !pass_add_files(pass, error)) return false;
  if (!reports_any(&pass->view) && !options->profile && !compares) return true;
  if (!take_survey(pass, compares, error)) return false;
  if (options->since && !keep_new(pass, compares, error)) return false;
  const GPtrArray *findings = pass->survey.asked->findings;
  for (guint i = 0; g_hash_table_size(pass->notebooks) && i < findings->len; i++)
    pass_place_in_cells(pass, findings->pdata[i]);
  return true;
}

static int compare_places(const void *left, const void *right) {
  const Finding *a = *(Finding *const *)left;
  const Finding *b = *(Finding *const *)right;
  int order = strcmp(a->path, b->path);
  if (!order) order = a->cell - b->cell;
  if (!order) order = a->line - b->line;
  return order ? order : a->column - b->column;
}

// A program is in one project. Others may lie under the same paths.
static const FileSet *set_of_entry(const Discovery *discovery, const char *entry) {
  for (guint i = 0; entry && i < discovery->sets->len; i++) {
    if (file_set_find(discovery->sets->pdata[i], entry)) return discovery->sets->pdata[i];
  }
  return NULL;
}

Report *checker_run(Discovery *discovery, const CheckerOptions *options, GError **error) {
  static const char *const counts[] = {"files", "files_with_syntax_errors", "files_skipped",
                                       "suppressed", "baselined"};
  g_autoptr(Report) report = report_new("check");
  for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) summary_add(report->summary, counts[i], 0);
  summary_add(report->summary, "files_skipped", discovery->skipped->len);
  for (guint i = 0; i < discovery->skipped->len; i++) {
    const Skip *skip = &g_array_index(discovery->skipped, Skip, i);
    skips_add(report->skipped, skip->path, skip->reason);
  }
  if (options->writes_baseline || options->keeps_calls) report->calls = calls_new();
  const FileSet *only = set_of_entry(discovery, options->entry);
  for (guint i = 0; i < discovery->sets->len; i++) {
    if (only && discovery->sets->pdata[i] != only) continue;
    g_auto(Pass) pass = pass_new(discovery, options, discovery->sets->pdata[i], report);
    if (!run_pass(&pass, error)) return NULL;
    report_take(report, pass.survey.asked);
    if (report->calls)
      g_ptr_array_extend_and_steal(report->calls, g_steal_pointer(&pass.survey.calls));
  }
  coverage_add_gaps(discovery, options, report);
  g_ptr_array_sort(report->findings, compare_places);
  return g_steal_pointer(&report);
}
