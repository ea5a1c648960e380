// Which files are part of the port. A link stays a link, and is followed only if the user names it.
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "port/sources/loader.h"
#include "report/error.h"
#include "report/files.h"

static bool is_source(const char *path) {
  return language_of_path(path) == LANGUAGE_CUDA || g_str_has_suffix(path, ".inl");
}

static bool is_or_holds_named(const Loader *loader, const char *path) {
  FOR_EACH(char, named, loader->named) {
    if (path_below(path, named)) return true;
  }
  return false;
}

static void add_other(Loader *loader, const char *path, mode_t mode) {
  if (g_hash_table_contains(loader->others, path)) return;
  OtherFile *other = g_new(OtherFile, 1);
  *other = (OtherFile){.path = g_strdup(path), .mode = mode};
  if (S_ISLNK(mode)) other->link = g_file_read_link(path, NULL);
  g_ptr_array_add(loader->sources->others, other);
  g_hash_table_add(loader->others, other->path);
}

static bool add_folder(Loader *loader, const char *folder, GHashTable *ignores, GError **error);

static bool add_entry(Loader *loader, const char *path, GHashTable *ignores, GError **error) {
  struct stat status;
  if (lstat(path, &status) != 0)
    return error_set(error, "cannot read %s: %s", path_shorten(path), g_strerror(errno));
  bool is_named = is_or_holds_named(loader, path);
  if (ignores_hold(ignores, path)) {
    if (!is_named) g_ptr_array_add(loader->sources->left_out, g_strdup(path));
  } else if (S_ISDIR(status.st_mode)) {
    add_other(loader, path, status.st_mode);
    return add_folder(loader, path, ignores, error);
  } else if (S_ISREG(status.st_mode) && is_source(path)) {
    return source_add(loader, path, error) != NULL;
  } else if (S_ISREG(status.st_mode) || (S_ISLNK(status.st_mode) && !is_named)) {
    add_other(loader, path, status.st_mode);
  }
  return true;
}

// `ignores` is NULL for a folder that the user named.
static bool add_folder(Loader *loader, const char *folder, GHashTable *ignores, GError **error) {
  g_autofree char *repository = g_build_filename(folder, ".git", NULL);
  if (!ignores || !g_hash_table_size(ignores) || g_file_test(repository, G_FILE_TEST_EXISTS))
    ignores = ignores_of(loader, folder, error);
  g_autoptr(GDir) listing = ignores ? g_dir_open(folder, 0, error) : NULL;
  if (!listing) return false;
  for (const char *name; (name = g_dir_read_name(listing));) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    if (name[0] == '.' || g_strcmp0(path, loader->request->skipped) == 0) continue;
    if (!add_entry(loader, path, ignores, error)) return false;
  }
  return true;
}

bool listing_add_named(Loader *loader, const char *path, GError **error) {
  if (g_file_test(path, G_FILE_TEST_IS_DIR)) {
    sources_widen_root(loader->sources, path);
    return add_folder(loader, path, NULL, error);
  }
  if (g_file_test(path, G_FILE_TEST_EXISTS) && !is_source(path))
    return error_set(error, "%s is not a CUDA, C or C++ source file", path_shorten(path));
  return source_add(loader, path, error) != NULL;
}

// How the port spells the place that a path really is, or NULL if that is outside the project.
static char *place_in_project(const Loader *loader, const char *path) {
  g_autofree char *real = realpath(path, NULL);
  FOR_EACH(char, named, loader->named) {
    g_autofree char *folder =
        g_file_test(named, G_FILE_TEST_IS_DIR) ? g_strdup(named) : g_path_get_dirname(named);
    g_autofree char *real_folder = realpath(folder, NULL);
    const char *below = real && real_folder ? path_below(real_folder, real) : NULL;
    if (below) return g_build_filename(folder, below, NULL);
  }
  return NULL;
}

// The first link on the way from a file to another that the user has not named, or NULL.
static char *link_between(const Loader *loader, const char *from, const char *to) {
  for (const char *end = to; *end;) {
    end = strchrnul(end + 1, '/');
    g_autofree char *part = g_strndup(to, end - to);
    if (!path_below(part, from) && !is_or_holds_named(loader, part) &&
        g_file_test(part, G_FILE_TEST_IS_SYMLINK))
      return g_steal_pointer(&part);
  }
  return NULL;
}

bool listing_add_header(Loader *loader, const PortFile *from, const char *path, PortFile **header,
                        GError **error) {
  if ((*header = g_hash_table_lookup(loader->by_path, path))) return true;
  g_autofree char *link = link_between(loader, from->path, path);
  g_autofree char *place = link ? place_in_project(loader, path) : g_strdup(path);
  g_autofree char *folder = g_path_get_dirname(from->path);
  GHashTable *ignores = ignores_of(loader, folder, error);
  if (!ignores) return false;
  if (link) {
    g_autofree char *parent = g_path_get_dirname(link);
    sources_widen_root(loader->sources, parent);
    if (!ignores_hold(ignores, link)) add_other(loader, link, S_IFLNK);
  }
  if (!place || (*header = g_hash_table_lookup(loader->by_path, place))) return true;
  if (!(*header = source_add(loader, place, error))) return false;
  (*header)->is_withheld = ignores_hold(ignores, place);
  return true;
}

// A folder too large to look through is taken to hold sources.
static bool holds_source(const char *path, int *budget) {
  g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
  if (!listing) return is_source(path);
  for (const char *name; (name = g_dir_read_name(listing));) {
    g_autofree char *inner = g_build_filename(path, name, NULL);
    if (--*budget < 0 || (name[0] != '.' && holds_source(inner, budget))) return true;
  }
  return false;
}

static void report_link(Loader *loader, const OtherFile *link) {
  int budget = 20000;
  bool has_sources = holds_source(link->path, &budget);
  if (!has_sources && !g_file_test(link->path, G_FILE_TEST_IS_DIR)) return;
  g_autofree char *message =
      g_strdup_printf("this link leads out of what is ported, to %s; %s", link->link,
                      has_sources ? "the source there is not ported" : "no source is there");
  Risk *risk = sources_report(
      loader->sources, "port-skipped", has_sources ? SEVERITY_WARNING : SEVERITY_NOTE, link->path,
      1, message, "The link is kept. To port what it leads to, name the link as a path too.");
  risk->is_unread = has_sources;
  risk->finding.source = g_strdup("");  // or the line would be read through the link
}

// Not if the place is hidden, ignored, or beside the files that were named.
static bool holds_ported(const Loader *loader, const char *place) {
  if (g_hash_table_contains(loader->others, place)) return true;
  FOR_EACH(PortFile, file, loader->sources->files) {
    if (!file->is_withheld && path_below(place, file->path)) return true;
  }
  return false;
}

void listing_place_links(Loader *loader) {
  FOR_EACH(OtherFile, other, loader->sources->others) {
    if (!other->link) continue;
    other->link_place = place_in_project(loader, other->path);
    if (!other->link_place || !holds_ported(loader, other->link_place)) report_link(loader, other);
  }
}
