#include "workspace/changes.h"

#include <string.h>

#include "report/error.h"
#include "report/files.h"
#include "syntax/edit.h"
#include "workspace/config.h"
#include "workspace/git.h"
#include "workspace/notebook.h"

struct Changes {
  GHashTable *files;    // an absolute path to its ChangedFile; NULL before the first commit
  GHashTable *renamed;  // an earlier path to the present one
  GPtrArray *paths;     // of all that changed or went, source or not
  char *base;
};

typedef struct {
  char *earlier_path;
  GBytes *before;  // NULL for a new file
  GArray *lines;   // of LineChange, once asked for
} ChangedFile;

static void changed_file_free(void *element) {
  ChangedFile *file = element;
  if (file->before) g_bytes_unref(file->before);
  if (file->lines) g_array_unref(file->lines);
  g_free(file->earlier_path);
  g_free(file);
}

// Either side of `A..B` or `A...B` may be left out, for HEAD.
static char *range_start(const char *revision) {
  const char *dots = strstr(revision, "..");
  if (!dots) return g_strdup(revision);
  return dots == revision ? g_strdup("HEAD") : g_strndup(revision, dots - revision);
}

const char *range_end(const char *revision) {
  const char *dots = revision ? strstr(revision, "..") : NULL;
  if (!dots) return NULL;
  const char *end = dots + 2 + (dots[2] == '.');
  return *end ? end : "HEAD";
}

bool git_knows_revision(const char *folder, const char *revision) {
  g_autofree char *top = git_top(folder);
  g_autofree char *start = range_start(revision);
  g_autofree char *commit = top && *revision != '.' ? git_commit(top, start, NULL) : NULL;
  return commit != NULL;
}

static ChangedFile *add_file(Changes *changes, const char *top, const char *path) {
  ChangedFile *file = g_new0(ChangedFile, 1);
  g_ptr_array_add(changes->paths, g_build_filename(top, path, NULL));
  g_hash_table_insert(changes->files, g_build_filename(top, path, NULL), file);
  return file;
}

// A script has no ending.
static bool may_be_source(const char *path) {
  const char *slash = strrchr(path, '/');
  return language_of_path(path) != LANGUAGE_NONE || !strchr(slash ? slash : path, '.');
}

// Each change is ":OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS", then its path, or two for a rename.
static bool add_differences(Changes *changes, const char *top, const char *later, GError **error) {
  g_autoptr(GPtrArray) fields =
      git_fields(top,
                 GIT_ARGUMENTS("diff", "--raw", "-z", "--no-abbrev", "--find-renames",
                               "--ignore-submodules", changes->base, later),
                 error);
  if (!fields) return false;
  g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
  g_autoptr(GPtrArray) owners = g_ptr_array_new();
  for (guint i = 0; i + 1 < fields->len; i++) {
    g_auto(GStrv) parts = g_strsplit(fields->pdata[i], " ", 5);
    if (g_strv_length(parts) < 5) break;
    char status = *parts[4];
    const char *earlier = fields->pdata[i + 1];
    i += 1 + (status == 'R' || status == 'C');
    if (i >= fields->len) break;
    ChangedFile *file = add_file(changes, top, fields->pdata[i]);
    file->earlier_path = g_build_filename(top, earlier, NULL);
    if (status == 'R') {
      g_hash_table_insert(changes->renamed, file->earlier_path,
                          changes->paths->pdata[changes->paths->len - 1]);
    }
    if (status == 'D' || !g_str_has_prefix(parts[0], ":100") || !may_be_source(fields->pdata[i]))
      continue;
    g_ptr_array_add(ids, g_strdup(parts[2]));
    g_ptr_array_add(owners, file);
  }
  g_autoptr(GPtrArray) blobs = git_blobs(top, ids, error);
  for (guint i = 0; blobs && i < blobs->len; i++) {
    ((ChangedFile *)owners->pdata[i])->before = g_bytes_ref(blobs->pdata[i]);
  }
  return blobs != NULL;
}

static bool add_untracked(Changes *changes, const char *top, GError **error) {
  g_autoptr(GPtrArray) paths =
      git_fields(top, GIT_ARGUMENTS("ls-files", "-z", "--others", "--exclude-standard"), error);
  for (guint i = 0; paths && i < paths->len; i++) {
    g_autofree char *path = g_build_filename(top, paths->pdata[i], NULL);
    if (!g_hash_table_contains(changes->files, path)) add_file(changes, top, paths->pdata[i]);
  }
  return paths != NULL;
}

static bool is_before_first_commit(const char *top) {
  g_autofree char *branch = git_line(top, GIT_ARGUMENTS("symbolic-ref", "-q", "HEAD"), NULL);
  return branch != NULL;
}

// The point where the history of `end` left `revision`; NULL with no error before the first commit.
static char *find_base(const char *top, const char *revision, const char *end, GError **error) {
  g_autofree char *start = range_start(revision);
  g_autoptr(GError) problem = NULL;
  g_autofree char *commit = git_commit(top, start, &problem);
  if (!commit) {
    if (strcmp(revision, "HEAD") == 0 && is_before_first_commit(top)) return NULL;
    bool is_unknown = strstr(problem->message, start) != NULL && strcmp(start, "HEAD") != 0;
    error_set(error, "%s%s", problem->message, is_unknown ? "; a shallow clone may lack it" : "");
    return NULL;
  }
  // A shallow clone may not reach the fork.
  char *fork = git_line(top, GIT_ARGUMENTS("merge-base", commit, end ? end : "HEAD"), NULL);
  return fork ? fork : g_steal_pointer(&commit);
}

Changes *changes_load(const char *folder, const char *revision, bool staged, GError **error) {
  g_autofree char *top = git_top(folder);
  if (!top) {
    error_set(error, "--diff needs a git repository, and %s is in none", folder);
    return NULL;
  }
  g_autofree char *end = range_end(revision) ? git_commit(top, range_end(revision), error) : NULL;
  if (range_end(revision) && !end) return NULL;
  g_autoptr(Changes) changes = g_new0(Changes, 1);
  g_autoptr(GError) problem = NULL;
  changes->base = find_base(top, revision, end, &problem);
  if (problem) {
    g_propagate_error(error, g_steal_pointer(&problem));
    return NULL;
  }
  if (!changes->base) return g_steal_pointer(&changes);
  changes->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, changed_file_free);
  changes->renamed = g_hash_table_new(g_str_hash, g_str_equal);
  changes->paths = g_ptr_array_new_with_free_func(g_free);
  const char *later = staged ? "--cached" : "--";
  bool loaded = add_differences(changes, top, end ? end : later, error) &&
                (staged || end || add_untracked(changes, top, error));
  return loaded ? g_steal_pointer(&changes) : NULL;
}

void changes_free(Changes *changes) {
  g_clear_pointer(&changes->files, g_hash_table_unref);
  g_clear_pointer(&changes->renamed, g_hash_table_unref);
  g_clear_pointer(&changes->paths, g_ptr_array_unref);
  g_free(changes->base);
  g_free(changes);
}

const char *changes_base(const Changes *changes) {
  return changes->base;
}

bool changes_touch_tree(const Changes *changes, const char *path) {
  for (guint i = 0; changes->paths && i < changes->paths->len; i++) {
    const char *changed = changes->paths->pdata[i];
    bool is_read = may_be_source(changed) || g_str_has_suffix(changed, CONFIG_FILE) ||
                   g_str_has_suffix(changed, CONFIG_FILE_SHORT) ||
                   g_str_has_suffix(changed, ".json");
    if (is_read && path_below(path, changed)) return true;
  }
  return !changes->paths;
}

bool changes_touch_file(const Changes *changes, const char *path) {
  return !changes->files || g_hash_table_contains(changes->files, path);
}

// Git may store LF where the work tree has CRLF.
static GString *with_plain_line_endings(GBytes *content) {
  g_autoptr(GPtrArray) lines =
      text_lines(g_bytes_get_data(content, NULL), g_bytes_get_size(content));
  GString *text = g_string_sized_new(g_bytes_get_size(content));
  for (guint i = 0; i < lines->len; i++)
    g_string_append_c(g_string_append(text, lines->pdata[i]), '\n');
  return text;
}

static GArray *compare(const char *path, GBytes *before, GBytes *content) {
  g_autoptr(GBytes) after = content ? g_bytes_ref(content) : file_read(path, NULL);
  g_autoptr(Notebook) notebook = path_is_notebook(path) ? notebook_parse(path, before, NULL) : NULL;
  if (!after) return NULL;
  g_autoptr(GString) old_text = with_plain_line_endings(notebook ? notebook->code : before);
  g_autoptr(GString) new_text = with_plain_line_endings(after);
  return diff_lines((Text){old_text->str, old_text->len}, (Text){new_text->str, new_text->len});
}

// NULL for a file that is new or unreadable.
static const GArray *lines_of(ChangedFile *file, const char *path, GBytes *content) {
  if (file->before && !file->lines) file->lines = compare(path, file->before, content);
  return file->lines;
}

bool changes_touch_lines(Changes *changes, const char *path, GBytes *content, int first, int last) {
  if (!changes->files) return true;
  ChangedFile *file = g_hash_table_lookup(changes->files, path);
  const GArray *lines = file ? lines_of(file, path, content) : NULL;
  return file && (!lines || diff_adds_to(lines, first, last));
}

const char *changes_earlier_place(Changes *changes, const char *path, GBytes *content, int *line) {
  ChangedFile *file = changes->files ? g_hash_table_lookup(changes->files, path) : NULL;
  const GArray *lines = file ? lines_of(file, path, content) : NULL;
  if (!lines) return path;
  guint above = 0;  // how many changes end before the line
  for (guint high = lines->len; above < high;) {
    guint middle = above + (high - above) / 2;
    const LineChange *change = &g_array_index(lines, LineChange, middle);
    if (change->after + change->added < (size_t)*line) {
      above = middle + 1;
    } else {
      high = middle;
    }
  }
  if (above) {
    const LineChange *last = &g_array_index(lines, LineChange, above - 1);
    *line += (int)(last->before + last->removed) - (int)(last->after + last->added);
  }
  return file->earlier_path;
}

const char *changes_later_path(const Changes *changes, const char *path) {
  const char *later = changes->renamed ? g_hash_table_lookup(changes->renamed, path) : NULL;
  return later ? later : path;
}
