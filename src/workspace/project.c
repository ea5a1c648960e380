#include "workspace/project.h"

#include <string.h>

#include "report/files.h"

static GHashTable *roots;    // a path to its project's root (interned), or to NULL
static GHashTable *configs;  // a root to its Config

bool folder_has(const char *folder, const char *name) {
  g_autofree char *path = g_build_filename(folder, name, NULL);
  return g_file_test(path, G_FILE_TEST_EXISTS);
}

bool folder_is_project(const char *folder) {
  g_autofree char *config = config_file_in(folder);
  return config || folder_has(folder, ".git");
}

const char *project_root_of(const char *path) {
  if (!path || *path != '/') return NULL;
  if (!roots) roots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  void *known = NULL;
  if (g_hash_table_lookup_extended(roots, path, NULL, &known)) return known;
  const char *root = NULL;
  if (folder_is_project(path)) {
    root = g_intern_string(path);
  } else if (strcmp(path, "/") != 0) {
    g_autofree char *parent = g_path_get_dirname(path);
    root = strcmp(parent, path) == 0 ? NULL : project_root_of(parent);
  }
  g_hash_table_insert(roots, g_strdup(path), (void *)root);
  return root;
}

const Config *project_config(const char *root, GError **error) {
  if (!configs) {
    configs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)config_free);
  }
  const char *key = root ? root : "";
  Config *config = g_hash_table_lookup(configs, key);
  if (!config && (config = config_load(root, error))) {
    g_hash_table_insert(configs, g_strdup(key), config);
  }
  return config;
}

const Config *project_config_here(GError **error) {
  return project_config(project_root_of(working_directory()), error);
}

const char *project_relative_path(const char *path) {
  const char *root = project_root_of(path);
  const char *below = root ? path_below(root, path) : NULL;
  return below ? below : path_shorten(path);
}

void projects_forget(void) {
  g_clear_pointer(&roots, g_hash_table_unref);
  g_clear_pointer(&configs, g_hash_table_unref);
}

static bool configure_finding(Finding *finding, G_GNUC_UNUSED size_t index, void *data) {
  GError **error = data;
  if (*error || !finding->path) return false;
  const Config *config = project_config(project_root_of(finding->path), error);
  if (!config) return false;
  const char *path = project_relative_path(finding->path);
  return !config_adjust(config, path, finding) || config_excludes(config, path);
}

bool projects_configure(Report *report, GError **error) {
  GError *problem = NULL;
  report_drop(report, configure_finding, &problem);
  if (problem) g_propagate_error(error, problem);
  return !problem;
}
