#include "check/coverage.h"

#include "base/paths.h"
#include "report/files.h"
#include "workspace/project.h"

bool coverage_hot_option_matches(const char *pattern, const char *relative, const char *path) {
  return pattern_matches(pattern, relative) || pattern_matches(pattern, path_shorten(path)) ||
         (*pattern == '/' && pattern_matches(pattern, path + 1));
}

static bool set_has_match(const FileSet *set, const char *pattern, bool is_option) {
  for (guint i = 0; i < set->files->len; i++) {
    const CheckFile *file = &g_array_index(set->files, CheckFile, i);
    g_autofree char *path = is_option ? file_set_path(set, file) : NULL;
    if (is_option ? coverage_hot_option_matches(pattern, file->path, path)
                  : pattern_matches(pattern, file->path)) {
      return true;
    }
  }
  return false;
}

// pre-commit names every file of a commit, and `exclude` is the user's word on some of them.
static bool names_only_files(const Discovery *discovery) {
  GHashTableIter named;
  g_hash_table_iter_init(&named, discovery->named);
  for (void *path; g_hash_table_iter_next(&named, &path, NULL);) {
    if (g_file_test(path, G_FILE_TEST_IS_DIR)) return false;
  }
  return true;
}

void coverage_add_gaps(const Discovery *discovery, const CheckerOptions *options, Report *report) {
  const GPtrArray *sets = discovery->sets;
  for (char **pattern = options->hot; pattern && *pattern; pattern++) {
    bool matched = false;
    for (guint i = 0; !matched && i < sets->len; i++)
      matched = set_has_match(sets->pdata[i], *pattern, true);
    if (!matched) report_skip(report, NULL, "--hot '%s' matches no source file", *pattern);
  }
  for (guint i = 0; i < sets->len; i++) {
    const FileSet *set = sets->pdata[i];
    for (unsigned j = 0; j < set->config->hot_count; j++) {
      if (set_has_match(set, set->config->hot[j], false)) continue;
      g_autofree char *file = config_file_in(set->root);
      report_skip(report, file, "the `hot` pattern '%s' matches no source file",
                  set->config->hot[j]);
    }
  }
  // A change may well touch no source file.
  if (options->only_changes || options->staged || report->skipped->len) return;
  if (!summary_count(report, "files") && !names_only_files(discovery)) {
    report_skip(report, NULL, "no source file was found, or all are ignored or excluded");
  }
}

typedef struct {
  const Discovery *discovery;
  GHashTable *checked;  // names as a baseline has them, and whether the file was read
  const char *base;     // the folder that the baseline's other names start from
} Covered;

static bool is_below_named(const Discovery *discovery, const char *path) {
  GHashTableIter named;
  g_hash_table_iter_init(&named, discovery->named);
  for (void *folder; g_hash_table_iter_next(&named, &folder, NULL);) {
    if (path_below(folder, path)) return true;
  }
  return false;
}

// A file that is gone or excluded loses its entries when its folder is checked.
static bool is_covered(const char *name, void *data) {
  const Covered *covered = data;
  void *was_read = NULL;
  if (g_hash_table_lookup_extended(covered->checked, name, NULL, &was_read)) return was_read;
  g_autofree char *path = g_canonicalize_filename(name, covered->base);
  return is_below_named(covered->discovery, path);
}

static void set_checked(GHashTable *checked, const char *path, bool was_read) {
  g_hash_table_insert(checked, g_utf8_make_valid(project_relative_path(path), -1),
                      GINT_TO_POINTER(was_read));
}

bool coverage_save_baseline(const char *path, const Discovery *discovery, const Report *report,
                            GError **error) {
  g_autoptr(GHashTable) checked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  char resolved[PATH_MAX];
  const char *root = path_resolve(path, resolved) == 0 ? project_root_of(resolved) : NULL;
  bool is_whole = discovery->sets->len > 0 && !report->skipped->len;
  for (guint i = 0; i < discovery->sets->len; i++) {
    const FileSet *set = discovery->sets->pdata[i];
    if (!root) root = project_root_of(set->root);
    for (guint j = 0; j < set->files->len; j++) {
      const CheckFile *file = &g_array_index(set->files, CheckFile, j);
      g_autofree char *file_path = file_set_path(set, file);
      if (file->reported) set_checked(checked, file_path, true);
    }
  }
  for (guint i = 0; i < report->skipped->len; i++) {
    const Skip *skip = &g_array_index(report->skipped, Skip, i);
    if (skip->path) set_checked(checked, skip->path, false);
  }
  Covered covered = {discovery, checked, root ? root : working_directory()};
  // After a check of everything, the old file is not needed, and may be damaged.
  is_whole &= is_below_named(discovery, covered.base);
  return baseline_save_part(path, report, project_relative_path, is_whole ? NULL : is_covered,
                            &covered, error);
}
