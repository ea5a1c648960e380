#include "workspace/listing.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "report/error.h"
#include "report/files.h"
#include "workspace/git.h"
#include "workspace/project.h"

static const char *const FOREIGN_FOLDERS[] = {"node_modules", "__pycache__", "site-packages", NULL};
static const char *const SIGNS_OF_FOREIGN_FOLDERS[] = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"};

static void listed_clear(void *element) {
  Listed *file = element;
  g_free(file->path);
  g_free(file->id);
}

static GArray *listing_new(void) {
  GArray *files = g_array_new(FALSE, FALSE, sizeof(Listed));
  g_array_set_clear_func(files, listed_clear);
  return files;
}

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
static bool read_folder(const char *top, const char *prefix, GArray *files, GPtrArray *pending,
                        GError **error) {
  g_autofree char *path = g_build_filename(top, prefix, NULL);
  DIR *folder = opendir(path);
  if (!folder) return error_set(error, "cannot read %s: %s", path_shorten(path), g_strerror(errno));
  for (const struct dirent *entry; (entry = readdir(folder));) {
    if (!is_folder(folder, entry)) {
      Listed file = {.path = g_strconcat(prefix, entry->d_name, NULL),
                     .regular = entry->d_type == DT_REG};
      g_array_append_val(files, file);
      continue;
    }
    g_autofree char *child = g_build_filename(path, entry->d_name, NULL);
    if (is_foreign(child, entry->d_name)) continue;
    Listed inner = {.path = g_strconcat(prefix, entry->d_name, "/", NULL)};
    if (folder_is_project(child)) {
      g_array_append_val(files, inner);
    } else {
      g_ptr_array_add(pending, inner.path);
    }
  }
  closedir(folder);
  return true;
}

GArray *list_disk(const char *folder, GError **error) {
  g_autoptr(GArray) files = listing_new();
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

// A row of `git ls-files -v --stage` is "TAG MODE ID STAGE\tPATH", or "? PATH" if it is untracked.
static const char *path_in_row(const char *row) {
  const char *separator = strchr(row, *row == '?' ? ' ' : '\t');
  return separator ? separator + 1 : "";
}

static Listed *add_row(GArray *files, const Subtree *tree, const char *row) {
  const char *path = path_in_row(row);
  Listed file = {.path = g_strdup(path + MIN(strlen(path), tree->prefix_length)),
                 .regular = *row != '?' && g_str_has_prefix(row + 1, " 100")};
  g_array_append_val(files, file);
  return &g_array_index(files, Listed, files->len - 1);
}

GArray *list_work_tree(const char *folder, GPtrArray *notices, GError **error) {
  g_auto(Subtree) tree = subtree_of(folder);
  if (!tree.top) return list_disk(folder, error);
  g_autoptr(GError) problem = NULL;
  g_autoptr(GPtrArray) rows =
      git_fields(tree.top,
                 GIT_ARGUMENTS("ls-files", "-z", "-v", "--stage", "--others", "--exclude-standard",
                               "--", tree.pathspec),
                 &problem);
  if (!rows) {
    g_ptr_array_add(notices, g_strdup_printf("ignore rules are not applied: %s", problem->message));
  }
  // A project inside a folder that an outer repository ignores is still a project.
  if (!rows || (!rows->len && tree.prefix_length)) return list_disk(folder, error);
  GArray *files = listing_new();
  for (guint i = 0; i < rows->len; i++) add_row(files, &tree, rows->pdata[i]);
  return files;
}

static GHashTable *names_from_git(const char *top, const char *const *arguments, GError **error) {
  g_autoptr(GPtrArray) names = git_fields(top, arguments, error);
  if (!names) return NULL;
  GHashTable *set = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (guint i = 0; i < names->len; i++) g_hash_table_add(set, g_steal_pointer(&names->pdata[i]));
  return set;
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
  GArray *files = listing_new();
  for (guint i = 0; i < rows->len; i++) {
    const char *row = rows->pdata[i];
    const char *path = path_in_row(row);
    bool in_conflict = !*path || path[-2] != '0';
    if (in_conflict || !g_str_has_prefix(row + 1, " 100")) continue;
    const char *id = row + strlen("H 100644 ");
    Listed *file = add_row(files, &tree, row);
    file->id = g_strndup(id, strcspn(id, " "));
    file->staged = g_hash_table_contains(staged, path);
    // Any tag but H means that git does not watch the work tree's copy.
    file->stale = *row != 'H' || g_hash_table_contains(stale, path);
  }
  return files;
}

// A row of `git ls-tree` is "MODE TYPE ID\tPATH".
GArray *list_commit(const char *folder, const char *revision, GError **error) {
  g_auto(Subtree) tree = subtree_of(folder);
  if (!tree.top) {
    error_set(error, "--diff needs a git repository, and %s is in none", folder);
    return NULL;
  }
  g_autofree char *commit = git_commit(tree.top, revision, error);
  g_autoptr(GArray) index = commit ? list_index(folder, error) : NULL;
  g_autoptr(GPtrArray) rows =
      index ? git_fields(tree.top,
                         GIT_ARGUMENTS("ls-tree", "-r", "-z", commit, "--", tree.pathspec), error)
            : NULL;
  if (!rows) return NULL;
  g_autoptr(GHashTable) on_disk = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; i < index->len; i++) {
    const Listed *file = &g_array_index(index, Listed, i);
    if (!file->stale) g_hash_table_insert(on_disk, file->path, file->id);
  }
  GArray *files = listing_new();
  for (guint i = 0; i < rows->len; i++) {
    const char *row = rows->pdata[i];
    if (!g_str_has_prefix(row, "100")) continue;
    const char *id = row + strlen("100644 blob ");
    Listed *file = add_row(files, &tree, row);
    file->id = g_strndup(id, strcspn(id, "\t"));
    file->regular = file->staged = true;
    file->stale = g_strcmp0(g_hash_table_lookup(on_disk, file->path), file->id) != 0;
  }
  return files;
}
