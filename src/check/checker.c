// For each project: analyse, then apply gpu-ok comments, the configuration, the baseline and
// --diff, in that order. Notebook lines become cell lines last, so that all before is as for any
// file.
#include "check/checker.h"

#include <string.h>
#include <unistd.h>

#include "check/coverage.h"
#include "report/error.h"
#include "report/files.h"
#include "report/suppression.h"
#include "workspace/changes.h"
#include "workspace/notebook.h"
#include "workspace/project.h"

// One project's pass.
typedef struct {
  Discovery *discovery;
  const CheckerOptions *options;
  const FileSet *set;
  FileSet view;           // the set as the analysis gets it; it borrows paths and content
  GHashTable *notebooks;  // an absolute path to its Notebook
  Changes *changes;       // NULL until it is needed
  Report *report;         // this project's findings
  json_t *summary;        // of all projects
  Report *all;            // of all projects
} Pass;

static void pass_clear(Pass *pass) {
  g_array_unref(pass->view.files);
  g_hash_table_unref(pass->notebooks);
  if (pass->changes) changes_free(pass->changes);
  report_free(pass->report);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pass, pass_clear)

size_t summary_count(const Report *report, const char *key) {
  return (size_t)json_integer_value(json_object_get(report->summary, key));
}

static void add_count(json_t *summary, const char *key, size_t count) {
  json_int_t before = json_integer_value(json_object_get(summary, key));
  json_object_set_new(summary, key, json_integer(before + (json_int_t)count));
}

// One odd file should not stop a whole repository, but a file asked for by name must be checked.
// The message is "PATH: CAUSE" or "PATH:LINE:COLUMN: CAUSE", with the path as in `shown`.
static bool skip_file(Pass *pass, const char *path, const char *shown, const char *message,
                      GError **error) {
  if (g_hash_table_contains(pass->discovery->named, path)) return error_set(error, "%s", message);
  const char *cause = g_str_has_prefix(message, shown) ? message + strlen(shown) : message;
  cause += strspn(cause, ": ");
  report_skip(pass->all, path, "%s%s", g_ascii_isdigit(*cause) ? "at " : "", cause);
  add_count(pass->summary, "files_skipped", 1);
  return true;
}

static const char *cache_folder(const CheckerOptions *options) {
  g_autofree char *folder = g_build_filename(g_get_user_cache_dir(), "gpuguard", NULL);
  return options->no_cache ? NULL : g_intern_string(folder);
}

static bool is_listed_hot(const Pass *pass, const char *relative, const char *path) {
  for (char **pattern = pass->options->hot; pattern && *pattern; pattern++) {
    if (coverage_hot_option_matches(*pattern, relative, path)) return true;
  }
  return config_lists_hot(pass->set->config, relative);
}

static bool add_notebook(Pass *pass, CheckFile file, const char *path, GError **error) {
  const char *cache = cache_folder(pass->options);
  g_autoptr(GError) problem = NULL;
  Notebook *notebook = file.content ? notebook_parse(path, file.content, &problem)
                                    : notebook_read(path, cache, &problem);
  if (!notebook) {
    if (!file.reported) return true;
    if (!file.content && access(path, R_OK) != 0) return error_set(error, "%s", problem->message);
    return skip_file(pass, path, path_shorten(path), problem->message, error);
  }
  g_hash_table_insert(pass->notebooks, g_strdup(path), notebook);
  file.content = notebook->code;
  g_array_append_val(pass->view.files, file);
  return true;
}

static bool add_file(Pass *pass, CheckFile file, GError **error) {
  const CheckerOptions *options = pass->options;
  if (options->alone && !file.reported) return true;
  g_autofree char *path = file_set_path(pass->set, &file);
  GBytes *unsaved = options->unsaved ? g_hash_table_lookup(options->unsaved, path) : NULL;
  if (unsaved) file.content = unsaved;
  if (options->diff) file.reported &= changes_touch_file(pass->changes, path);
  file.listed_hot = is_listed_hot(pass, file.path, path);
  file.all_default_streams = config_reports_all_default_streams(pass->set->config, file.path);
  if (path_is_notebook(path)) return add_notebook(pass, file, path, error);
  g_array_append_val(pass->view.files, file);
  return true;
}

static bool is_changed(Pass *pass, const char *path, int first, int last) {
  const CheckFile *file = file_set_find(&pass->view, path);
  return changes_touch_lines(pass->changes, path, file ? file->content : NULL, first, last);
}

// A comment is new if the baseline lacks it, or, with no baseline, if the last commit does.
static void mark_forbidden(Pass *pass, GPtrArray *suppressions) {
  const CheckerOptions *options = pass->options;
  bool by_commit = !options->baseline && !options->writes_baseline;
  bool tried = pass->changes != NULL;
  for (guint i = 0; suppressions && i < suppressions->len; i++) {
    Suppression *comment = suppressions->pdata[i];
    const char *relative = path_below(pass->set->root, comment->path);
    if (config_allows_new_suppressions(pass->set->config, relative)) continue;
    if (by_commit && !tried)
      pass->changes = changes_load(pass->set->root, "HEAD", options->staged, NULL);
    tried = true;
    comment->forbidden = !by_commit || !pass->changes ||
                         is_changed(pass, comment->path, comment->line, comment->line);
  }
}

// Findings about comments have no `source` yet, and the disk may not hold the text checked. A
// notebook's findings have the line as it was analysed, not as it was written.
static void load_sources(Pass *pass) {
  g_autoptr(GPtrArray) lines = NULL;
  const CheckFile *last = NULL;
  for (guint i = 0; i < pass->report->findings->len; i++) {
    Finding *finding = pass->report->findings->pdata[i];
    const Notebook *notebook = g_hash_table_lookup(pass->notebooks, finding->path);
    if (finding->source && !notebook) continue;
    const CheckFile *file = file_set_find(&pass->view, finding->path);
    if (file != last) {
      g_clear_pointer(&lines, g_ptr_array_unref);
      lines = notebook ? g_ptr_array_ref(notebook->lines) : file_set_lines(&pass->view, file);
      last = file;
    }
    if (!lines || (guint)finding->line - 1 >= lines->len) continue;
    g_free(finding->source);
    finding->source = g_strdup(lines->pdata[finding->line - 1]);
  }
}

// The message is "PATH: CAUSE", and the path may hold a colon too.
static bool skip_refused(Pass *pass, const char *message, GError **error) {
  for (const char *end = message; (end = strchr(end, ':')); end++) {
    g_autofree char *relative = g_strndup(message, end - message);
    g_autofree char *path = g_build_filename(pass->set->root, relative, NULL);
    if (file_set_find(pass->set, path)) return skip_file(pass, path, relative, message, error);
  }
  return error_set(error, "%s", message);
}

static bool take_outcome(Pass *pass, const CheckOutcome *outcome, GError **error) {
  for (guint i = 0; outcome->refused && i < outcome->refused->len; i++) {
    if (!skip_refused(pass, outcome->refused->pdata[i], error)) return false;
  }
  add_count(pass->summary, "files", outcome->files - outcome->refused->len);
  add_count(pass->summary, "files_with_syntax_errors", outcome->with_syntax_errors);
  mark_forbidden(pass, outcome->suppressions);
  add_count(pass->summary, "suppressed",
            suppressions_apply(outcome->suppressions, pass->report, true));
  load_sources(pass);
  return true;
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
      .infer = !config->infer || *config->infer,
      .jobs = options->jobs ? options->jobs : (int)g_get_num_processors(),
      .cache_dir = cache_folder(options),
      .progress = options->progress,
      .progress_data = options->progress_data,
  };
  CheckOutcome outcome = {0};
  bool done =
      check_project(&request, pass->report, &outcome, error) && take_outcome(pass, &outcome, error);
  check_outcome_clear(&outcome);
  return done;
}

static bool is_turned_off(Finding *finding, G_GNUC_UNUSED size_t index, void *data) {
  const FileSet *set = ((const Pass *)data)->set;
  return !config_adjust(set->config, path_below(set->root, finding->path), finding);
}

static bool is_on_unchanged_lines(Finding *finding, G_GNUC_UNUSED size_t index, void *pass) {
  return !is_changed(pass, finding->path, finding->line, MAX(finding->end_line, finding->line));
}

static void place_in_cells(const Pass *pass, Finding *finding) {
  const Notebook *notebook = g_hash_table_lookup(pass->notebooks, finding->path);
  if (notebook) {
    finding->end_line -= finding->line;
    finding->cell = notebook_locate(notebook, &finding->line);
    finding->end_line += finding->line;
  }
  for (guint i = 0; i < finding->trace->len; i++) {
    TraceStep *step = &g_array_index(finding->trace, TraceStep, i);
    notebook = step->path ? g_hash_table_lookup(pass->notebooks, step->path) : NULL;
    if (notebook) step->cell = notebook_locate(notebook, &step->line);
  }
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

static bool run_pass(Pass *pass, GError **error) {
  if (!check_api_rows(pass->set, error)) return false;
  const CheckerOptions *options = pass->options;
  if (options->diff) {
    pass->changes = changes_load(pass->set->root, options->diff, options->staged, error);
    if (!pass->changes) return false;
  }
  for (guint i = 0; i < pass->set->files->len; i++) {
    if (!add_file(pass, g_array_index(pass->set->files, CheckFile, i), error)) return false;
  }
  if (!reports_any(&pass->view) && !options->profile) return true;
  if (!analyse(pass, error)) return false;
  report_drop(pass->report, is_turned_off, pass);
  if (options->baseline) {
    add_count(pass->summary, "baselined",
              baseline_apply(options->baseline, pass->report, project_relative_path));
  }
  if (options->diff) report_drop(pass->report, is_on_unchanged_lines, pass);
  for (guint i = 0; g_hash_table_size(pass->notebooks) && i < pass->report->findings->len; i++) {
    place_in_cells(pass, pass->report->findings->pdata[i]);
  }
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

Report *checker_run(Discovery *discovery, const CheckerOptions *options, GError **error) {
  static const char *const counts[] = {"files", "files_with_syntax_errors", "files_skipped",
                                       "suppressed", "baselined"};
  g_autoptr(Report) report = report_new("check");
  for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) add_count(report->summary, counts[i], 0);
  add_count(report->summary, "files_skipped", discovery->skipped->len);
  for (guint i = 0; i < discovery->skipped->len; i++) {
    const Skip *skip = &g_array_index(discovery->skipped, Skip, i);
    skips_add(report->skipped, skip->path, skip->reason);
  }
  for (guint i = 0; i < discovery->sets->len; i++) {
    const FileSet *set = discovery->sets->pdata[i];
    g_auto(Pass) pass = {
        .discovery = discovery,
        .options = options,
        .set = set,
        .view = {set->root, set->config, g_array_new(FALSE, FALSE, sizeof(CheckFile))},
        .notebooks =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)notebook_free),
        .report = report_new("check"),
        .summary = report->summary,
        .all = report,
    };
    if (!run_pass(&pass, error)) return NULL;
    for (guint j = 0; j < pass.report->findings->len; j++)
      report_add(report, pass.report->findings->pdata[j]);
    g_free(g_ptr_array_steal(pass.report->findings, NULL));
  }
  coverage_add_gaps(discovery, options, report);
  g_ptr_array_sort(report->findings, compare_places);
  return g_steal_pointer(&report);
}
