// The files of a pass: as the analysis gets them, and as findings show them.
#include <string.h>
#include <unistd.h>

#include "check/coverage.h"
#include "check/pass.h"
#include "report/error.h"
#include "report/files.h"
#include "workspace/notebook.h"

void summary_add(json_t *summary, const char *key, size_t count) {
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
  summary_add(pass->summary, "files_skipped", 1);
  return true;
}

const char *pass_cache_folder(const CheckerOptions *options) {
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
  const char *cache = pass_cache_folder(pass->options);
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
  if (options->only_changes) file.reported &= changes_touch_file(pass->changes, path);
  file.listed_hot = is_listed_hot(pass, file.path, path);
  file.all_default_streams = config_reports_all_default_streams(pass->set->config, file.path);
  if (path_is_notebook(path)) return add_notebook(pass, file, path, error);
  g_array_append_val(pass->view.files, file);
  return true;
}

bool pass_add_files(Pass *pass, GError **error) {
  for (guint i = 0; i < pass->set->files->len; i++) {
    CheckFile *listed = &g_array_index(pass->set->files, CheckFile, i), file = *listed;
    listed->stamp = (Stamp){0};  // by the next pass, the file may have been rewritten
    if (!add_file(pass, file, error)) return false;
  }
  return true;
}

static const Notebook *notebook_at(const Pass *pass, const char *path) {
  return path && path_is_notebook(path) ? g_hash_table_lookup(pass->notebooks, path) : NULL;
}

// The lines of the file that was asked for last.
typedef struct {
  const CheckFile *file;
  GPtrArray *lines;
} OpenFile;

static void load_line(const Pass *pass, OpenFile *open, const char *path, int line, char **source) {
  const CheckFile *file = file_set_find(&pass->view, path);
  if (file != open->file) {
    const Notebook *notebook = notebook_at(pass, path);
    g_clear_pointer(&open->lines, g_ptr_array_unref);
    open->lines = notebook ? g_ptr_array_ref(notebook->lines) : file_set_lines(&pass->view, file);
    open->file = file;
  }
  if (!open->lines || (guint)line - 1 >= open->lines->len) return;
  g_free(*source);
  *source = g_strdup(open->lines->pdata[line - 1]);
}

// Findings about comments have no `source` yet, and the disk may not hold the text checked. A
// notebook's findings have the line as it was analysed, not as it was written.
void pass_load_sources(const Pass *pass, const Report *report, const GPtrArray *calls) {
  OpenFile open = {0};
  for (guint i = 0; i < report->findings->len; i++) {
    Finding *finding = report->findings->pdata[i];
    if (!finding->source || notebook_at(pass, finding->path))
      load_line(pass, &open, finding->path, finding->line, &finding->source);
  }
  for (guint i = 0; calls && i < calls->len; i++) {
    StallingCall *call = calls->pdata[i];
    load_line(pass, &open, call->path, call->line, &call->source);
  }
  g_clear_pointer(&open.lines, g_ptr_array_unref);
}

// The message is "PATH: CAUSE", and the path may hold a colon too.
bool pass_skip_refused(Pass *pass, const char *message, GError **error) {
  for (const char *end = message; (end = strchr(end, ':')); end++) {
    g_autofree char *relative = g_strndup(message, end - message);
    g_autofree char *path = g_build_filename(pass->set->root, relative, NULL);
    if (file_set_find(pass->set, path)) return skip_file(pass, path, relative, message, error);
  }
  return error_set(error, "%s", message);
}

void pass_place_in_cells(const Pass *pass, Finding *finding) {
  const Notebook *notebook = notebook_at(pass, finding->path);
  if (notebook) {
    finding->end_line -= finding->line;
    finding->cell = notebook_locate(notebook, &finding->line);
    finding->end_line += finding->line;
  }
  for (guint i = 0; i < finding->trace->len; i++) {
    TraceStep *step = &g_array_index(finding->trace, TraceStep, i);
    notebook = notebook_at(pass, step->path);
    if (notebook) step->cell = notebook_locate(notebook, &step->line);
  }
}
