// What git ignores is often private, or large. It is asked of the user's own git.
#include <stdlib.h>

#include "port/sources/loader.h"
#include "port/tree.h"
#include "report/files.h"
#include "workspace/git.h"

#define LIST_IGNORED "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"

// A folder in no repository, such as a release's archive, has its .gitignore read by an empty one.
static GPtrArray *list_without_repository(const char *folder, GError **error) {
  g_autofree char *rules = g_build_filename(folder, ".gitignore", NULL);
  if (!g_file_test(rules, G_FILE_TEST_EXISTS)) return g_ptr_array_new();
  g_autofree char *empty = g_dir_make_tmp("gpuguard-git-XXXXXX", error);
  if (!empty) return NULL;
  g_autoptr(GBytes) made =
      git_run(empty, GIT_ARGUMENTS("--git-dir", empty, "init", "-q", "--template="), NULL, error);
  GPtrArray *names =
      made ? git_fields(folder,
                        GIT_ARGUMENTS("--git-dir", empty, "--work-tree", folder, LIST_IGNORED),
                        error)
           : NULL;
  tree_remove(empty);
  return names;
}

static GHashTable *load(Loader *loader, const char *top, bool is_repository, GError **error) {
  GHashTable *set = g_hash_table_lookup(loader->ignores, top);
  if (set) return set;
  g_autoptr(GPtrArray) names = is_repository ? git_fields(top, GIT_ARGUMENTS(LIST_IGNORED), error)
                                             : list_without_repository(top, error);
  if (!names) {
    g_prefix_error(error, "cannot tell what git ignores in %s: ", top);
    return NULL;
  }
  set = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  FOR_EACH(char, name, names) g_hash_table_add(set, g_canonicalize_filename(name, top));
  g_hash_table_insert(loader->ignores, g_strdup(top), set);
  return set;
}

GHashTable *ignores_of(Loader *loader, const char *folder, GError **error) {
  g_autofree char *real = realpath(folder, NULL) ?: g_strdup(folder), *top = git_top(real);
  GHashTable *set = load(loader, top ?: real, top != NULL, error);
  // A project in a folder that an outer repository ignores is still a project.
  for (char *end; set && top && (end = strrchr(real, '/')); *end = '\0') {
    if (!g_hash_table_contains(set, real)) continue;
    g_autofree char *whole = realpath(folder, NULL);
    return load(loader, whole ?: folder, false, error);
  }
  return set;
}

bool ignores_hold(GHashTable *ignores, const char *path) {
  if (!g_hash_table_size(ignores)) return false;
  g_autofree char *folder = g_path_get_dirname(path), *real = realpath(folder, NULL);
  g_autofree char *place = g_strconcat(real ?: folder, strrchr(path, '/'), NULL);
  for (char *end; (end = strrchr(place, '/')); *end = '\0') {
    if (g_hash_table_contains(ignores, place)) return true;
  }
  return false;
}
