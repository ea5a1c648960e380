#include "port/tree.h"

#include <errno.h>
#include <ftw.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/save.h"
#include "port/translate/translate.h"
#include "report/error.h"
#include "report/files.h"
#include "syntax/edit.h"

static bool cannot_write(const char *path, int cause, GError **error) {
  return error_set(error, "cannot write %s: %s", path_shorten(path), save_strerror(cause));
}

// Nothing is written through a link, which may lead to an input: one in the way is removed.
static char *clear_way(const char *folder, const char *name, GError **error) {
  g_autofree char *path = g_build_filename(folder, name, NULL), *parent = g_path_get_dirname(path);
  for (char *end = path + strlen(folder); *end;) {
    end = strchrnul(end + 1, '/');
    g_autofree char *part = g_strndup(path, end - path);
    if (g_file_test(part, G_FILE_TEST_IS_SYMLINK)) g_unlink(part);
  }
  if (g_mkdir_with_parents(parent, 0777) == 0) return g_steal_pointer(&path);
  cannot_write(parent, errno, error);
  return NULL;
}

bool tree_write_with_mode(const char *folder, const char *name, Text text, mode_t mode,
                          GError **error) {
  g_autofree char *path = clear_way(folder, name, error);
  if (!path) return false;
  mode &= 0777;
  // An earlier copy may be read-only, as its original is, or more open than that is now.
  if (mode && g_file_test(path, G_FILE_TEST_IS_REGULAR)) g_chmod(path, (int)(mode | S_IWUSR));
  int cause = save_bytes(path, text.start, text.size, (SaveOptions){.mode = mode});
  if (!cause && mode && g_chmod(path, (int)mode) != 0) cause = errno;
  return !cause || cannot_write(path, cause, error);
}

bool tree_write_file(const char *folder, const char *name, Text text, GError **error) {
  g_autofree char *path = g_build_filename(folder, name, NULL);
  GStatBuf status;
  return tree_write_with_mode(folder, name, text, g_stat(path, &status) == 0 ? status.st_mode : 0,
                              error);
}

char *way_to_root(const char *name) {
  GString *way = g_string_new("");
  for (const char *at = name; (at = strchr(at, '/')); at++) g_string_append(way, "../");
  return g_string_free(way, FALSE);
}

// A link into the project leads into the copy, and any other to where it did.
static char *link_text(const Sources *sources, const OtherFile *link, const char *copy) {
  g_autofree char *beside = g_path_get_dirname(link->path), *there = g_path_get_dirname(copy);
  g_autofree char *meant = g_canonicalize_filename(link->link, beside);
  const char *inside = link->link_place ? path_below(sources->root, link->link_place) : NULL;
  if (inside) {
    g_autofree char *up = way_to_root(link->name), *beyond = g_strconcat(up, "..", NULL);
    bool stays = *link->link != '/' && g_str_equal(meant, link->link_place) &&
                 !g_str_has_prefix(link->link, beyond);
    return stays ? g_strdup(link->link) : g_strconcat(up, *inside ? inside : ".", NULL);
  }
  g_autofree char *real = realpath(link->path, NULL);
  g_autofree char *from_copy = g_build_filename(there, link->link, NULL);
  g_autofree char *reached = realpath(from_copy, NULL);
  return g_strdup(*link->link == '/' || !real || g_strcmp0(real, reached) == 0 ? link->link : real);
}

static bool write_link(const Sources *sources, const OtherFile *link, const char *folder,
                       GError **error) {
  g_autofree char *path = clear_way(folder, link->name, error);
  if (!path) return false;
  g_autofree char *text = link_text(sources, link, path);
  g_unlink(path);
  return symlink(text, path) == 0 || cannot_write(path, errno, error);
}

static bool write_other(const Sources *sources, const OtherFile *other, TreeVersion version,
                        const char *folder, GError **error) {
  if (other->link) return write_link(sources, other, folder, error);
  if (S_ISDIR(other->mode)) return true;
  if (other->ported && version == TREE_PORTED)
    return tree_write_with_mode(folder, other->name, text_of_string(other->ported), other->mode,
                                error);
  g_autoptr(GMappedFile) mapped = g_mapped_file_new(other->path, FALSE, error);
  if (!mapped) return false;
  Text text = {g_mapped_file_get_contents(mapped) ?: "", g_mapped_file_get_length(mapped)};
  return tree_write_with_mode(folder, other->name, text, other->mode, error);
}

// Before anything is in them. Their owner may always write.
static bool write_folders(const Sources *sources, const char *folder, GError **error) {
  FOR_EACH(OtherFile, other, sources->others) {
    if (!S_ISDIR(other->mode)) continue;
    g_autofree char *path = clear_way(folder, other->name, error);
    if (!path) return false;
    int mode = (int)(other->mode & 0777) | S_IRWXU;
    if (g_mkdir_with_parents(path, mode) || g_chmod(path, mode))
      return cannot_write(path, errno, error);
  }
  return true;
}

static bool write_sources(const GPtrArray *files, TreeVersion version, const char *folder,
                          GError **error) {
  FOR_EACH(PortFile, file, files) {
    Text text = version == TREE_PORTED ? text_of_string(file->ported) : file->tokens->source;
    if (!tree_write_with_mode(folder, file->name, text, file->mode, error)) return false;
    g_autofree char *second =
        version == TREE_PORTED && file->optimized ? optimized_name(file->name) : NULL;
    if (second &&
        !tree_write_with_mode(folder, second, text_of_string(file->optimized), file->mode, error))
      return false;
  }
  return true;
}

bool tree_write(const Sources *sources, TreeVersion version, const char *folder, GError **error) {
  if (!write_folders(sources, folder, error)) return false;
  FOR_EACH(OtherFile, other, sources->others) {
    if (!write_other(sources, other, version, folder, error)) return false;
  }
  if (!write_sources(sources->files, version, folder, error)) return false;
  if (version == TREE_ORIGINAL) return true;
  g_autoptr(GPtrArray) needed = support_files_needed(sources);
  FOR_EACH(const SupportFile, support, needed) {
    if (!tree_write_file(folder, support->name, text_of(support->text), error)) return false;
  }
  return true;
}

bool tree_write_withheld(const Sources *sources, TreeVersion version, const char *folder,
                         GError **error) {
  return write_sources(sources->withheld, version, folder, error);
}

GPtrArray *tree_names(const Sources *sources) {
  GPtrArray *names = g_ptr_array_new();
  FOR_EACH(PortFile, file, sources->files) g_ptr_array_add(names, (char *)file->name);
  FOR_EACH(OtherFile, other, sources->others) {
    if (!S_ISDIR(other->mode)) g_ptr_array_add(names, (char *)other->name);
  }
  return names;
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
  FOR_EACH(OtherFile, other, sources->others) {
    if (other->ported)
      diff_append_unified(out, other->name, text_of_bytes(other->content),
                          text_of_string(other->ported));
  }
  g_autoptr(GPtrArray) needed = support_files_needed(sources);
  FOR_EACH(const SupportFile, support, needed) {
    diff_append_unified(out, support->name, text_of(""), text_of(support->text));
  }
}

mode_t tree_quoting_mode(const Sources *sources) {
  mode_t read = S_IRGRP | S_IROTH;
  FOR_EACH(PortFile, file, sources->files) read &= file->mode;
  FOR_EACH(OtherFile, other, sources->others) {
    if (other->ported || S_ISDIR(other->mode)) read &= other->mode;
  }
  return S_IRUSR | S_IWUSR | read | read >> 1;
}

char *optimized_name(const char *name) {
  const char *suffix = strrchr(name, '.') ?: name + strlen(name);
  return g_strdup_printf("%.*s.optimized%s", (int)(suffix - name), name, suffix);
}
