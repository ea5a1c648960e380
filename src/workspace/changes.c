#include "workspace/changes.h"

#include <string.h>

#include "report/error.h"
#include "report/files.h"
#include "syntax/edit.h"
#include "workspace/git.h"
#include "workspace/notebook.h"

struct Changes {
  GHashTable *files;  // an absolute path to its ChangedFile; NULL before the first commit
};

typedef struct {
  GBytes *before;  // NULL for a new file
  GArray *lines;   // of LineChange, once asked for
} ChangedFile;

static void changed_file_free(void *element) {
  ChangedFile *file = element;
  if (file->before) g_bytes_unref(file->before);
  if (file->lines) g_array_unref(file->lines);
  g_free(file);
}

// Of a range such as main...HEAD, the left side is what counts.
static char *commit_of(const char *top, const char *revision) {
  const char *dots = strstr(revision, "..");
  int length = (int)(dots ? (size_t)(dots - revision) : strlen(revision));
  g_autofree char *name = g_strdup_printf("%.*s^{commit}", length, revision);
  return git_line(top, GIT_ARGUMENTS("rev-parse", "--verify", "--end-of-options", name), NULL);
}

bool git_knows_revision(const char *folder, const char *revision) {
  g_autofree char *top = git_top(folder);
  g_autofree char *commit = top ? commit_of(top, revision) : NULL;
  return commit != NULL;
}

static ChangedFile *add_file(Changes *changes, const char *top, const char *path) {
  ChangedFile *file = g_new0(ChangedFile, 1);
  g_hash_table_insert(changes->files, g_build_filename(top, path, NULL), file);
  return file;
}

// Each change is ":OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS", then its path, or two for a rename.
static bool add_differences(Changes *changes, const char *top, const char *commit, bool staged,
                            GError **error) {
  g_autoptr(GPtrArray) fields =
      git_fields(top,
                 GIT_ARGUMENTS("diff", "--raw", "-z", "--no-abbrev", "--find-renames",
                               "--ignore-submodules", commit, staged ? "--cached" : "--"),
                 error);
  if (!fields) return false;
  g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
  g_autoptr(GPtrArray) owners = g_ptr_array_new();
  for (guint i = 0; i + 1 < fields->len; i++) {
    g_auto(GStrv) parts = g_strsplit(fields->pdata[i], " ", 5);
    if (g_strv_length(parts) < 5) break;
    char status = *parts[4];
    i += 1 + (status == 'R' || status == 'C');
    if (i >= fields->len || status == 'D') continue;
    g_autofree char *name = g_path_get_basename(fields->pdata[i]);
    if (strchr(name, '.') && !language_of_path(name)) continue;  // a script has no ending
    ChangedFile *file = add_file(changes, top, fields->pdata[i]);
    if (!g_str_has_prefix(parts[0], ":100")) continue;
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
  for (guint i = 0; paths && i < paths->len; i++) add_file(changes, top, paths->pdata[i]);
  return paths != NULL;
}

Changes *changes_load(const char *folder, const char *revision, bool staged, GError **error) {
  g_autofree char *top = git_top(folder);
  if (!top) {
    error_set(error, "--diff needs a git repository, and %s is in none", folder);
    return NULL;
  }
  g_autofree char *commit = commit_of(top, revision);
  if (!commit && strcmp(revision, "HEAD") != 0) {
    error_set(error, "git knows no commit '%s' in %s; a shallow clone may lack it", revision, top);
    return NULL;
  }
  g_autoptr(Changes) changes = g_new0(Changes, 1);
  if (!commit) return g_steal_pointer(&changes);
  changes->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, changed_file_free);
  // A shallow clone may not reach the fork.
  g_autofree char *fork = git_line(top, GIT_ARGUMENTS("merge-base", commit, "HEAD"), NULL);
  bool loaded = add_differences(changes, top, fork ? fork : commit, staged, error) &&
                (staged || add_untracked(changes, top, error));
  return loaded ? g_steal_pointer(&changes) : NULL;
}

void changes_free(Changes *changes) {
  if (changes->files) g_hash_table_unref(changes->files);
  g_free(changes);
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

bool changes_touch_lines(Changes *changes, const char *path, GBytes *content, int first, int last) {
  if (!changes->files) return true;
  ChangedFile *file = g_hash_table_lookup(changes->files, path);
  if (!file) return false;
  if (file->before && !file->lines) file->lines = compare(path, file->before, content);
  return !file->lines || diff_adds_to(file->lines, first, last);
}
