#include "port/tree.h"

#include <errno.h>
#include <ftw.h>
#include <glib/gstdio.h>
#include <string.h>

#include "port/translate.h"
#include "report/error.h"
#include "report/files.h"
#include "syntax/edit.h"

bool tree_write_file(const char *folder, const char *name, Text text, GError **error) {
  g_autofree char *path = g_build_filename(folder, name, NULL), *parent = g_path_get_dirname(path);
  if (g_mkdir_with_parents(parent, 0777))
    return error_set(error, "cannot create %s: %s", parent, g_strerror(errno));
  // Replaces a link rather than writing through it: it may lead to an input.
  return g_file_set_contents_full(
      path, text.start, (gssize)text.size,
      G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0666, error);
}

static bool copy_other(const Sources *sources, const char *path, const char *folder,
                       GError **error) {
  g_autoptr(GMappedFile) mapped = g_mapped_file_new(path, FALSE, error);
  if (!mapped) return false;
  const char *name = path_below(sources->root, path);
  Text text = {g_mapped_file_get_contents(mapped) ?: "", g_mapped_file_get_length(mapped)};
  if (!tree_write_file(folder, name, text, error)) return false;
  g_autofree char *copy = g_build_filename(folder, name, NULL);
  GStatBuf status;
  if (g_stat(path, &status) == 0 && status.st_mode & S_IXUSR)
    g_chmod(copy, (status.st_mode & 0777) | S_IWUSR);
  return true;
}

static bool needs_support_header(const Sources *sources, const char *name) {
  bool included = false;
  FOR_EACH(PortFile, file, sources->files) {
    if (strcmp(file->name, name) == 0) return false;
    included |= strstr(file->ported->str, name) && !strstr(file->tokens->source.start, name);
  }
  return included;
}

bool tree_write(const Sources *sources, TreeVersion version, const char *folder, GError **error) {
  FOR_EACH(char, path, sources->others) {
    if (!copy_other(sources, path, folder, error)) return false;
  }
  FOR_EACH(PortFile, file, sources->files) {
    Text text = version == TREE_PORTED ? text_of_string(file->ported) : file->tokens->source;
    if (!tree_write_file(folder, file->name, text, error)) return false;
    g_autofree char *second =
        version == TREE_PORTED && file->optimized ? optimized_name(file->name) : NULL;
    if (second && !tree_write_file(folder, second, text_of_string(file->optimized), error))
      return false;
  }
  for (const char *const *name = SUPPORT_HEADERS; version == TREE_PORTED && *name; name++) {
    if (needs_support_header(sources, *name) &&
        !tree_write_file(folder, *name, text_of(support_header(*name)), error))
      return false;
  }
  return true;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
  (void)status, (void)type, (void)place;
  g_remove(path);
  return 0;
}

void tree_remove(const char *folder) {
  nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

void tree_append_patch(GString *out, const Sources *sources) {
  FOR_EACH(PortFile, file, sources->files) {
    diff_append_unified(out, file->name, file->tokens->source, text_of_string(file->ported));
  }
  for (const char *const *name = SUPPORT_HEADERS; *name; name++) {
    if (needs_support_header(sources, *name))
      diff_append_unified(out, *name, text_of(""), text_of(support_header(*name)));
  }
}

char *optimized_name(const char *name) {
  const char *suffix = strrchr(name, '.') ?: name + strlen(name);
  return g_strdup_printf("%.*s.optimized%s", (int)(suffix - name), name, suffix);
}
