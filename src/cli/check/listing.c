#include "cli/check/listing.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/check/git.h"
#include "cli/project.h"
#include "report/error.h"
#include "report/files.h"

static const char *const FOREIGN_FOLDERS[] = {"node_modules", "__pycache__", "site-packages", NULL};
static const char *const SIGNS_OF_FOREIGN_FOLDERS[] = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"};

static bool is_foreign(const char *path, const char *name) {
  if (*name == '.' || g_strv_contains(FOREIGN_FOLDERS, name)) return true;
  for (size_t i = 0; i < G_N_ELEMENTS(SIGNS_OF_FOREIGN_FOLDERS); i++) {
    if (folder_has(path, SIGNS_OF_FOREIGN_FOLDERS[i])) return true;
  }
  return false;
}

static bool is_folder(DIR *folder, const struct dirent *entry) {
  if (entry->d_type != DT_UNKNOWN) return entry->d_type == DT_DIR;
  struct stat status;
  return fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
         S_ISDIR(status.st_mode);
}

// `prefix` is empty or ends with "/", as do the folders that it adds to `pending`.
static bool read_folder(const char *top, const char *prefix, GPtrArray *files, GPtrArray *pending,
                        GError **error) {
  g_autofree char *path = g_build_filename(top, prefix, NULL);
  DIR *folder = opendir(path);
  if (!folder) return error_set(error, "cannot read %s: %s", path_shorten(path), g_strerror(errno));
  for (const struct dirent *entry; (entry = readdir(folder));) {
    if (!is_folder(folder, entry)) {
      g_ptr_array_add(files, g_strconcat(prefix, entry->d_name, NULL));
      continue;
    }
    g_autofree char *child = g_build_filename(path, entry->d_name, NULL);
    if (is_foreign(child, entry->d_name)) continue;
    g_ptr_array_add(folder_is_project(child) ? files : pending,
                    g_strconcat(prefix, entry->d_name, "/", NULL));
  }
  closedir(folder);
  return true;
}

GPtrArray *list_disk(const char *folder, GError **error) {
  g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
  g_autoptr(GPtrArray) pending = g_ptr_array_new_with_free_func(g_free);
  g_ptr_array_add(pending, g_strdup(""));
  for (guint i = 0; i < pending->len; i++) {
    if (!read_folder(folder, pending->pdata[i], files, pending, error)) return NULL;
  }
  return g_steal_pointer(&files);
}

// Git names files from the top of its repository, which may be above the folder.
typedef struct {
  char *top;
  const char *pathspec;
  size_t prefix_length;
} Subtree;

static Subtree subtree_of(const char *folder) {
  char *top = git_top(folder);
  const char *below = top ? path_below(top, folder) : "";
  return (Subtree){top, *below ? below : ".", *below ? strlen(below) + 1 : 0};
}

static void subtree_clear(Subtree *subtree) {
  g_free(subtree->top);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Subtree, subtree_clear)

GPtrArray *list_work_tree(const char *folder, GPtrArray *notices, GError **error) {
  g_auto(Subtree) tree = subtree_of(folder);
  if (!tree.top) return list_disk(folder, error);
  g_autoptr(GError) problem = NULL;
  g_autoptr(GPtrArray) files = git_fields(tree.top,
                                          GIT_ARGUMENTS("ls-files", "-z", "--cached", "--others",
                                                        "--exclude-standard", "--", tree.pathspec),
                                          &problem);
  if (!files) {
    g_ptr_array_add(notices, g_strdup_printf("ignore rules are not applied: %s", problem->message));
  }
  // A project inside a folder that an outer repository ignores is still a project.
  if (!files || (!files->len && tree.prefix_length)) return list_disk(folder, error);
  for (guint i = 0; tree.prefix_length && i < files->len; i++) {
    char *path = files->pdata[i];
    size_t length = strlen(path);
    size_t cut = MIN(length, tree.prefix_length);
    memmove(path, path + cut, length - cut + 1);
  }
  return g_steal_pointer(&files);
}

static GHashTable *names_from_git(const char *top, const char *const *arguments, GError **error) {
  g_autoptr(GPtrArray) names = git_fields(top, arguments, error);
  if (!names) return NULL;
  GHashTable *set = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (guint i = 0; i < names->len; i++) g_hash_table_add(set, g_steal_pointer(&names->pdata[i]));
  return set;
}

static void index_entry_clear(void *element) {
  IndexEntry *entry = element;
  g_free(entry->path);
  g_free(entry->id);
}

GArray *list_index(const char *folder, GError **error) {
  g_auto(Subtree) tree = subtree_of(folder);
  if (!tree.top) {
    error_set(error, "--staged needs a git repository, and %s is in none", folder);
    return NULL;
  }
  g_autoptr(GPtrArray) rows = git_fields(
      tree.top, GIT_ARGUMENTS("ls-files", "-z", "-v", "--stage", "--", tree.pathspec), error);
  g_autoptr(GHashTable) stale =
      rows ? names_from_git(tree.top, GIT_ARGUMENTS("ls-files", "-z", "--modified"), error) : NULL;
  g_autoptr(GHashTable) staged =
      stale
          ? names_from_git(tree.top, GIT_ARGUMENTS("diff", "--cached", "--name-only", "-z"), error)
          : NULL;
  if (!staged) return NULL;
  GArray *entries = g_array_new(FALSE, FALSE, sizeof(IndexEntry));
  g_array_set_clear_func(entries, index_entry_clear);
  for (guint i = 0; i < rows->len; i++) {
    // "TAG MODE ID STAGE\tPATH". Any tag but H means that git does not watch the work tree's copy.
    const char *row = rows->pdata[i];
    const char *tab = strchr(row, '\t');
    if (!tab || !g_str_has_prefix(row + 1, " 100") || tab[-1] != '0') continue;
    const char *id = row + strlen("H 100644 ");
    IndexEntry entry = {g_strdup(tab + 1 + tree.prefix_length), g_strndup(id, strcspn(id, " ")),
                        g_hash_table_contains(staged, tab + 1),
                        *row != 'H' || g_hash_table_contains(stale, tab + 1)};
    g_array_append_val(entries, entry);
  }
  return entries;
}
