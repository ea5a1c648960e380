// Each project is listed whole, because all of it is context. A project found inside another, under
// a named path, joins the queue and is listed in its turn.
#include "workspace/discover.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "report/error.h"
#include "report/files.h"
#include "report/source_text.h"
#include "syntax/parse.h"
#include "workspace/git.h"
#include "workspace/listing.h"
#include "workspace/project.h"

typedef struct {
  Discovery *result;
  bool staged;           // files come from git
  GPtrArray *roots;      // the queue; interned
  GHashTable *met;       // the named paths that some listing reached
  const char *revision;  // of this commit, rather than the index
  ptrdiff_t longest_named;
} Search;

static void check_file_clear(void *element) {
  CheckFile *file = element;
  g_free(file->path);
  if (file->content) g_bytes_unref(file->content);
}

static void file_set_free(void *element) {
  FileSet *set = element;
  g_free(set->root);
  g_array_unref(set->files);
  g_free(set->revision);
  if (set->own_config) config_free(set->own_config);
  g_free(set);
}

static FileSet *add_set(Search *search, const char *root, const Config *config) {
  FileSet *set = g_new(FileSet, 1);
  *set = (FileSet){.root = g_strdup(root),
                   .config = config,
                   .files = g_array_new(FALSE, FALSE, sizeof(CheckFile)),
                   .revision = g_strdup(search->revision)};
  g_array_set_clear_func(set->files, check_file_clear);
  g_ptr_array_add(search->result->sets, set);
  return set;
}

static void queue_project(Search *search, const char *root) {
  if (!g_ptr_array_find(search->roots, root, NULL)) g_ptr_array_add(search->roots, (void *)root);
}

static void add_notice(Search *search, const char *path, const char *cause) {
  g_ptr_array_add(search->result->notices,
                  g_strdup_printf("skipped %s: %s", path_shorten(path), cause));
}

static bool is_wanted(Search *search, const char *path) {
  g_autofree char *above = g_strdup(path);
  bool wanted = g_hash_table_contains(search->result->named, "/");
  for (char *end = above + strlen(above); end && end > above; end = strrchr(above, '/')) {
    *end = '\0';
    if (end - above > search->longest_named) continue;
    void *named = g_hash_table_lookup(search->result->named, above);
    if (named) g_hash_table_add(search->met, named);
    wanted |= named != NULL;
  }
  return wanted;
}

// A link to a file in the project is left to that file, unless only the link is asked for. Links to
// folders are not followed.
static bool link_is_source(Search *search, const FileSet *set, const char *path, bool wanted) {
  g_autofree char *target = realpath(path, NULL);
  if (wanted && (target ? path_below(target, path) != NULL : errno == ELOOP)) {
    add_notice(search, path, "it is a symlink loop");
  }
  bool only_way = wanted && target && !is_wanted(search, target);
  if (only_way && !path_below(target, path) && g_file_test(target, G_FILE_TEST_IS_DIR))
    add_notice(search, path, "it is a link to a folder outside those named; name it to check it");
  return target && (only_way || !path_below(set->root, target)) &&
         g_file_test(target, G_FILE_TEST_IS_REGULAR);
}

// Git also lists files that were deleted. Any other failure is left for the reader to report.
static bool is_present(Search *search, const FileSet *set, const char *path, bool wanted,
                       Stamp *stamp) {
  struct stat status;
  if (lstat(path, &status) != 0) return errno != ENOENT && errno != ENOTDIR;
  if (S_ISREG(status.st_mode)) *stamp = stamp_of(&status);
  return S_ISLNK(status.st_mode) ? link_is_source(search, set, path, wanted)
                                 : S_ISREG(status.st_mode);
}

// What a listing says of a file. One that is stale may not be on the disk as it is listed.
typedef enum { MAY_BE_LINK, REGULAR, STALE } Listing;

// Returns the file as added, or NULL if it is no source file of this project. A stale file without
// an ending is added, until its content shows whether it is a script.
static CheckFile *consider(Search *search, FileSet *set, const char *relative, Listing listing) {
  g_autofree char *path = g_build_filename(set->root, relative, NULL);
  const char *slash = strrchr(relative, '/');
  bool has_no_ending = !strchr(slash ? slash : relative, '.'), regular = listing != MAY_BE_LINK;
  bool is_named = g_hash_table_contains(search->result->named, path);
  bool is_source = (has_no_ending && listing == STALE) ||
                   (has_no_ending || is_named ? language_of_file : language_of_path)(path);
  if (!is_source && (regular || !has_no_ending)) return NULL;

  bool wanted = is_wanted(search, path);
  if ((!is_source && !wanted) || config_excludes(set->config, relative)) return NULL;
  g_autofree char *folder = g_path_get_dirname(path);
  const char *root = project_root_of(folder);
  if (root && strcmp(root, set->root) != 0) {
    if (wanted) queue_project(search, root);
    return NULL;
  }
  // The analysis passes over context that is gone, so most files need no look here.
  bool is_sure = search->staged || (regular && !wanted);
  Stamp stamp = {0};
  if ((!is_sure && !is_present(search, set, path, wanted, &stamp)) || !is_source) return NULL;
  CheckFile file = {.path = g_strdup(relative), .reported = wanted, .stamp = stamp};
  g_array_append_val(set->files, file);
  return &g_array_index(set->files, CheckFile, set->files->len - 1);
}

static bool add_index(Search *search, FileSet *set, GError **error) {
  g_autoptr(GArray) entries = search->revision ? list_commit(set->root, search->revision, error)
                                               : list_index(set->root, error);
  if (!entries) return false;
  g_autoptr(GPtrArray) ids = g_ptr_array_new();
  g_autoptr(GArray) owners = g_array_new(FALSE, FALSE, sizeof(guint));
  for (guint i = 0; i < entries->len; i++) {
    const Listed *entry = &g_array_index(entries, Listed, i);
    guint position = set->files->len;
    CheckFile *file = consider(search, set, entry->path, entry->stale ? STALE : REGULAR);
    if (!file) continue;
    file->reported &= entry->staged;
    if (!entry->stale && (!file->reported || search->revision)) continue;
    g_ptr_array_add(ids, entry->id);
    g_array_append_val(owners, position);
  }
  g_autofree char *top = git_top(set->root);
  g_autoptr(GPtrArray) blobs = git_blobs(top, ids, error);
  for (guint i = blobs ? blobs->len : 0; i-- > 0;) {
    guint position = g_array_index(owners, guint, i);
    CheckFile *file = &g_array_index(set->files, CheckFile, position);
    file->content = g_bytes_ref(blobs->pdata[i]);
    if (language_of_path(file->path) == LANGUAGE_NONE &&
        !source_has_python_shebang(g_bytes_get_data(file->content, NULL),
                                   g_bytes_get_size(file->content))) {
      g_array_remove_index(set->files, position);
    }
  }
  return blobs != NULL;
}

// A file that git does not track is the user's own, and holds for every revision.
static bool take_config_of_revision(FileSet *set, GError **error) {
  g_autofree char *present = config_file_in(set->root);
  bool is_short = present && g_str_has_suffix(present, CONFIG_FILE_SHORT);
  g_autofree char *path =
      g_build_filename(set->root, is_short ? CONFIG_FILE_SHORT : CONFIG_FILE, NULL);
  g_autofree char *other =
      g_build_filename(set->root, is_short ? CONFIG_FILE : CONFIG_FILE_SHORT, NULL);
  g_autoptr(GBytes) content = git_file_at(path, set->revision) ?: git_file_at(other, set->revision);
  g_autoptr(GBytes) tracked = content ? NULL : git_file_at(path, "");
  if (!content && !tracked) return true;
  g_autofree char *name = g_strconcat(set->revision, ":", path_shorten(path), NULL);
  set->own_config = content ? config_parse(name, content, error) : config_load(NULL, error);
  if (set->own_config) set->config = set->own_config;
  return set->own_config != NULL;
}

static bool add_project(Search *search, const char *root, GError **error) {
  const Config *config = project_config(root, error);
  if (!config) return false;
  FileSet *set = add_set(search, root, config);
  // What an earlier revision got wrong is no longer to be mended.
  bool is_earlier = !search->roots;
  if (set->revision && !take_config_of_revision(set, is_earlier ? NULL : error) && !is_earlier)
    return false;
  if (search->staged) return add_index(search, set, error);
  g_autoptr(GArray) files = list_work_tree(root, search->result->notices, error);
  for (guint i = 0; files && i < files->len; i++) {
    const Listed *file = &g_array_index(files, Listed, i);
    consider(search, set, file->path, file->regular ? REGULAR : MAY_BE_LINK);
  }
  return files != NULL;
}

static char *common_folder(const GPtrArray *paths) {
  const char *first = paths->pdata[0];
  char *folder =
      g_file_test(first, G_FILE_TEST_IS_DIR) ? g_strdup(first) : g_path_get_dirname(first);
  for (guint i = 1; i < paths->len; i++) {
    while (!path_below(folder, paths->pdata[i])) {
      g_autofree char *child = folder;
      folder = g_path_get_dirname(child);
    }
  }
  return folder;
}

static bool add_loose_paths(Search *search, const GPtrArray *paths, GError **error) {
  if (!paths->len) return true;
  g_autofree char *root = common_folder(paths);
  FileSet *set = add_set(search, root, project_config(NULL, error));
  if (search->staged) return add_index(search, set, error);
  for (guint i = 0; i < paths->len; i++) {
    const char *below = path_below(root, paths->pdata[i]);
    if (!g_file_test(paths->pdata[i], G_FILE_TEST_IS_DIR)) {
      consider(search, set, below, REGULAR);
      continue;
    }
    g_autoptr(GArray) found = list_disk(paths->pdata[i], error);
    if (!found) return false;
    for (guint j = 0; j < found->len; j++) {
      const Listed *file = &g_array_index(found, Listed, j);
      g_autofree char *relative = g_build_filename(below, file->path, NULL);
      consider(search, set, relative, file->regular ? REGULAR : MAY_BE_LINK);
    }
  }
  return true;
}

static int compare_files(const void *left, const void *right) {
  return strcmp(((const CheckFile *)left)->path, ((const CheckFile *)right)->path);
}

// Named paths can overlap, and git lists a file in conflict once for each side.
static void sort_without_repeats(GArray *files) {
  g_array_sort(files, compare_files);
  CheckFile *all = (CheckFile *)files->data;
  guint kept = 0;
  for (guint i = 0; i < files->len; i++) {
    if (kept && compare_files(&all[kept - 1], &all[i]) == 0) continue;
    CheckFile file = all[i];
    all[i] = all[kept];
    all[kept++] = file;
  }
  g_array_set_size(files, kept);
}

static bool holds_source(const char *folder) {
  g_autoptr(GArray) files = list_disk(folder, NULL);
  for (guint i = 0; files && i < files->len; i++) {
    if (language_of_path(g_array_index(files, Listed, i).path) != LANGUAGE_NONE) return true;
  }
  return false;
}

static void notice_unmet(Search *search, const GPtrArray *named) {
  for (guint i = 0; !search->staged && i < named->len; i++) {
    const char *path = named->pdata[i];
    if (g_hash_table_contains(search->met, path)) continue;
    const char *root = project_root_of(path);
    const Config *config = root ? project_config(root, NULL) : NULL;
    if (config && config_excludes(config, path_below(root, path))) continue;
    bool is_folder = g_file_test(path, G_FILE_TEST_IS_DIR);
    if (is_folder && !holds_source(path)) {
      add_notice(search, path, "it holds no source file");
    } else if (!is_folder && language_of_file(path) == LANGUAGE_NONE) {
      skips_add(search->result->skipped, path,
                "its name is not that of a Python, Rust, C, C++ or CUDA file");
    } else {
      skips_add(search->result->skipped, path,
                "git ignores it, or it is in a hidden or third-party folder");
    }
  }
}

static bool search_all(Search *search, const char *const *paths, GError **error) {
  g_autoptr(GPtrArray) named = g_ptr_array_new();
  g_autoptr(GPtrArray) loose = g_ptr_array_new();
  for (; *paths; paths++) {
    g_autofree char *path = realpath(*paths, NULL);
    if (!path) return error_set(error, "cannot read %s: %s", *paths, g_strerror(errno));
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR | G_FILE_TEST_IS_DIR)) {
      return error_set(error, "cannot read %s: it is neither a file nor a folder", *paths);
    }
    if (g_hash_table_contains(search->result->named, path)) continue;
    const char *root = project_root_of(path);
    if (root) queue_project(search, root);
    if (!root) g_ptr_array_add(loose, path);
    g_ptr_array_add(named, path);
    search->longest_named = MAX(search->longest_named, (ptrdiff_t)strlen(path));
    g_hash_table_add(search->result->named, g_steal_pointer(&path));
  }
  if (!add_loose_paths(search, loose, error)) return false;
  for (guint i = 0; i < search->roots->len; i++) {
    if (!add_project(search, search->roots->pdata[i], error)) return false;
  }
  notice_unmet(search, named);
  return true;
}

static Discovery *discovery_new(void) {
  Discovery *discovery = g_new(Discovery, 1);
  *discovery = (Discovery){.sets = g_ptr_array_new_with_free_func(file_set_free),
                           .notices = g_ptr_array_new_with_free_func(g_free),
                           .skipped = skips_new(),
                           .named = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
  return discovery;
}

static Discovery *discover_from(const char *const *paths, bool staged, const char *revision,
                                GError **error) {
  g_autoptr(Discovery) result = discovery_new();
  g_autoptr(GPtrArray) roots = g_ptr_array_new();
  g_autoptr(GHashTable) met = g_hash_table_new(NULL, NULL);
  if (!search_all(&(Search){result, staged, roots, met, revision, 0}, paths, error)) return NULL;
  for (guint i = 0; i < result->sets->len; i++) {
    sort_without_repeats(((FileSet *)result->sets->pdata[i])->files);
  }
  return g_steal_pointer(&result);
}

Discovery *discover(const char *const *paths, bool staged, GError **error) {
  return discover_from(paths, staged, NULL, error);
}

Discovery *discover_revision(const char *const *paths, const char *revision, GError **error) {
  return discover_from(paths, true, revision, error);
}

Discovery *discover_earlier(const char *root, const char *commit, GError **error) {
  g_autoptr(Discovery) result = discovery_new();
  if (!add_project(&(Search){.result = result, .staged = true, .revision = commit}, root, error))
    return NULL;
  sort_without_repeats(((FileSet *)result->sets->pdata[0])->files);
  return g_steal_pointer(&result);
}

// A home folder, or one above it, is no program's.
static bool can_be_context(const char *folder, const char *path) {
  g_autofree char *home = realpath(g_get_home_dir(), NULL);
  return folder && path_below(folder, path) && !(home && path_below(folder, home));
}

// NULL if the folder's listing lacks the file.
static Discovery *discover_in_folder(const char *path, const char *folder) {
  g_autoptr(Discovery) result = discovery_new();
  g_autoptr(GHashTable) met = g_hash_table_new(NULL, NULL);
  g_autoptr(GPtrArray) folders = g_ptr_array_new();
  g_ptr_array_add(folders, (void *)folder);
  g_hash_table_add(result->named, g_strdup(path));
  Search search = {.result = result, .met = met, .longest_named = (ptrdiff_t)strlen(path)};
  if (!add_loose_paths(&search, folders, NULL)) return NULL;
  FileSet *set = result->sets->pdata[0];
  sort_without_repeats(set->files);
  return file_set_find(set, path) ? g_steal_pointer(&result) : NULL;
}

Discovery *discover_open_file(const char *path, const char *folder, GError **error) {
  if (g_file_test(path, G_FILE_TEST_EXISTS)) {
    bool is_loose = !project_root_of(path) && can_be_context(folder, path);
    Discovery *with_context = is_loose ? discover_in_folder(path, folder) : NULL;
    return with_context ?: discover((const char *[]){path, NULL}, false, error);
  }
  g_autoptr(Discovery) result = discovery_new();
  Search search = {.result = result};  // with nothing named, it queues and meets nothing
  const char *root = project_root_of(path);
  if (root && !add_project(&search, root, error)) return NULL;
  g_autofree char *parent = g_path_get_dirname(path);
  FileSet *set =
      root ? result->sets->pdata[0] : add_set(&search, parent, project_config(NULL, error));
  CheckFile file = {.path = g_strdup(path_below(set->root, path)), .reported = true};
  g_array_append_val(set->files, file);
  sort_without_repeats(set->files);
  return g_steal_pointer(&result);
}

void discovery_free(Discovery *discovery) {
  g_ptr_array_unref(discovery->sets);
  g_ptr_array_unref(discovery->notices);
  g_array_unref(discovery->skipped);
  g_hash_table_unref(discovery->named);
  g_free(discovery);
}

char *file_set_path(const FileSet *set, const CheckFile *file) {
  return g_build_filename(set->root, file->path, NULL);
}

GPtrArray *file_set_lines(const FileSet *set, const CheckFile *file) {
  g_autofree char *path = file_set_path(set, file);
  if (!file->content) return file_lines(path);
  return source_lines(file->content);
}

CheckFile *file_set_find(const FileSet *set, const char *path) {
  CheckFile key = {.path = (char *)path_below(set->root, path)};
  if (!key.path || !set->files->len) return NULL;
  return bsearch(&key, set->files->data, set->files->len, sizeof key, compare_files);
}
