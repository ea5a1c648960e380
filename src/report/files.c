#include "report/files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "report/error.h"

const char *path_below(const char *folder, const char *path) {
  size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
  if (strncmp(folder, path, length) != 0) return NULL;
  if (path[length] == '/') return path + length + 1;
  return path[length] ? NULL : "";
}

const char *working_directory(void) {
  // Unlike g_get_current_dir(), getcwd() resolves symlinks, as the findings' paths do.
  static char folder[PATH_MAX];
  if (!*folder && !getcwd(folder, sizeof folder)) return "/";
  return folder;
}

const char *path_from(const char *folder, const char *path) {
  const char *below = path ? path_below(folder ? folder : working_directory(), path) : NULL;
  return below && *below ? below : path;
}

const char *path_shorten(const char *path) {
  return path_from(NULL, path);
}

GBytes *file_read(const char *path, GError **error) {
  char *text = NULL;
  gsize size = 0;
  g_autoptr(GError) cause = NULL;
  if (g_file_get_contents(path, &text, &size, &cause)) return g_bytes_new_take(text, size);
  // GLib's message names the file in its own way, and ends with the cause.
  const char *colon = strrchr(cause->message, ':');
  error_set(error, "cannot read %s: %s", path_shorten(path), colon ? colon + 2 : cause->message);
  return NULL;
}

size_t bom_size(const char *text, size_t size) {
  return size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

json_t *json_parse_file_text(const char *path, GBytes *content, GError **error) {
  gsize size = 0;
  const char *text = g_bytes_get_data(content, &size);
  size_t bom = bom_size(text, size);
  json_error_t problem;
  json_t *document = json_loadb(text ? text + bom : "", size - bom, JSON_ALLOW_NUL, &problem);
  if (document) return document;
  bool cut_off = json_error_code(&problem) == json_error_premature_end_of_input;
  error_set(error, "%s:%d:%d: %s: %s", path_shorten(path), problem.line, problem.column,
            cut_off ? "the file is cut off" : "not valid JSON", problem.text);
  return NULL;
}

json_t *file_read_json(const char *path, GError **error) {
  g_autoptr(GBytes) content = file_read(path, error);
  return content ? json_parse_file_text(path, content, error) : NULL;
}

// These return 0, or the errno of the step that failed.
static int write_and_close(int descriptor, const char *text, size_t size) {
  FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
  if (!file) return errno;
  int cause = fwrite(text, 1, size, file) == size ? 0 : errno;
  return fclose(file) == 0 ? cause : errno;
}

// Where a file has an access list, its mode's group bits are only that list's upper bound.
static int copy_access_list(const char *from, const char *to) {
  static const char name[] = "system.posix_acl_access";
  g_autofree char *list = g_malloc(XATTR_SIZE_MAX);
  ssize_t size = getxattr(from, name, list, XATTR_SIZE_MAX);
  return size <= 0 || setxattr(to, name, list, (size_t)size, 0) == 0 ? 0 : errno;
}

static int replace_file(const char *path, const struct stat *old, const char *text, size_t size) {
  g_autofree char *folder = g_path_get_dirname(path);
  g_autofree char *temporary = g_build_filename(folder, ".gpuguard-XXXXXX", NULL);
  int descriptor = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, old ? 0600 : 0666);
  if (descriptor < 0) return errno;
  int cause = write_and_close(descriptor, text, size);
  // Only root may give a file away, so for anyone else a refusal is expected.
  if (!cause && old && chown(temporary, old->st_uid, old->st_gid) != 0 && errno != EPERM) {
    cause = errno;
  }
  if (!cause && old && chmod(temporary, old->st_mode & 07777) != 0) cause = errno;
  if (!cause && old) cause = copy_access_list(path, temporary);
  if (!cause && rename(temporary, path) != 0) cause = errno;
  if (cause) unlink(temporary);
  return cause;
}

bool file_write(const char *path, const char *text, size_t size, GError **error) {
  struct stat old;
  bool exists = stat(path, &old) == 0;
  int cause = 0;
  if (exists && (!S_ISREG(old.st_mode) || g_str_has_prefix(path, "/dev/std"))) {
    cause = write_and_close(open(path, O_WRONLY | O_APPEND | O_CLOEXEC), text, size);
  } else {
    g_autofree char *target = realpath(path, NULL);
    cause = replace_file(target ? target : path, exists ? &old : NULL, text, size);
  }
  return !cause || error_set(error, "cannot write %s: %s", path_shorten(path), g_strerror(cause));
}

GPtrArray *text_lines(const char *text, size_t size) {
  GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
  for (size_t start = bom_size(text, size); start < size;) {
    const char *newline = memchr(text + start, '\n', size - start);
    size_t length = newline ? (size_t)(newline - text) - start : size - start;
    bool has_return = length > 0 && text[start + length - 1] == '\r';
    g_ptr_array_add(lines, g_strndup(text + start, length - has_return));
    start += length + 1;
  }
  return lines;
}

GPtrArray *file_lines(const char *path) {
  g_autoptr(GBytes) content =
      g_file_test(path, G_FILE_TEST_IS_REGULAR) ? file_read(path, NULL) : NULL;
  if (!content) return text_lines("", 0);
  return text_lines(g_bytes_get_data(content, NULL), g_bytes_get_size(content));
}

void report_load_sources(Report *report) {
  g_autoptr(GHashTable) files =
      g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
  for (guint i = 0; i < report->findings->len; i++) {
    Finding *finding = report->findings->pdata[i];
    if (finding->source || !finding->path || finding->line < 1) continue;
    GPtrArray *lines = g_hash_table_lookup(files, finding->path);
    if (!lines) g_hash_table_insert(files, finding->path, lines = file_lines(finding->path));
    if ((guint)finding->line <= lines->len) {
      finding->source = g_strdup(lines->pdata[finding->line - 1]);
    }
  }
}
