// Which of the project's files each #include means.
#include <string.h>

#include "port/sources/loader.h"
#include "port/sources/names.h"
#include "report/files.h"

// Projects keep stand-ins for these, for the platforms that lack them.
static const char SYSTEM_HEADERS[] =
    "assert.h complex.h ctype.h dirent.h dlfcn.h endian.h errno.h fcntl.h float.h getopt.h glob.h "
    "inttypes.h limits.h malloc.h math.h memory.h omp.h pthread.h sched.h semaphore.h signal.h "
    "stdarg.h stdatomic.h stdbool.h stddef.h stdint.h stdio.h stdlib.h string.h strings.h time.h "
    "unistd.h";

bool header_is_system(const char *name) {
  return text_in(text_of(name), SYSTEM_HEADERS) || !strpbrk(name, "./") ||
         g_str_has_prefix(name, "sys/");
}

char *included_name(const Tokens *tokens, int i) {
  if (token_at(tokens, i)->kind != TOKEN_HEADER) return NULL;
  Text text = token_text(tokens, i);
  return text.size > 2 ? g_strndup(text.start + 1, text.size - 2) : NULL;
}

static bool is_quoted(const Tokens *tokens, int i) {
  return *token_text(tokens, i).start == '"';
}

// A copy of CUB or Thrust in the project gives way to AMD's.
static bool is_vendor_library(const char *name) {
  const HeaderRow *row = header_find(name);
  return row && row->hip && g_str_has_suffix(row->cuda, "/");
}

static char *find_in(const char *folder, const char *name) {
  g_autofree char *path = g_canonicalize_filename(name, folder);
  return g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_steal_pointer(&path) : NULL;
}

static void link_include(PortFile *file, int i, PortFile *header) {
  g_hash_table_insert(file->included_at, GINT_TO_POINTER(i), header);
  if (header) g_ptr_array_add(file->includes, header);
}

// A header is part of the port, named or not, if it is beside its includer, or in a folder of the
// project that compile_commands.json names.
bool includes_add_headers(Loader *loader, PortFile *file, GError **error) {
  g_autofree char *folder = g_path_get_dirname(file->path);
  sources_widen_root(loader->sources, folder);
  for (int i = 0; i < file->tokens->count; i++) {
    g_autofree char *name = included_name(file->tokens, i);
    if (!name || g_path_is_absolute(name)) continue;
    g_autofree char *path = is_quoted(file->tokens, i) ? find_in(folder, name) : NULL;
    FOR_EACH(char, searched, loader->folders) {
      if (!path && path_below(loader->project, searched) && !is_vendor_library(name))
        path = find_in(searched, name);
    }
    PortFile *header;
    if (!path) continue;
    if (!listing_add_header(loader, file, path, &header, error)) return false;
    link_include(file, i, header);
  }
  return true;
}

static size_t common_prefix(const char *a, const char *b) {
  size_t size = 0;
  while (a[size] && a[size] == b[size]) size++;
  return size;
}

bool file_is_nearer(const PortFile *file, const PortFile *rival, const PortFile *to) {
  return !rival || common_prefix(file->path, to->path) > common_prefix(rival->path, to->path);
}

static bool may_be_own(const Tokens *tokens, int i, const char *name) {
  const HeaderRow *row = header_find(name);
  if (is_vendor_library(name)) return false;
  if (is_quoted(tokens, i)) return !text_starts(text_of(name), "cuda_runtime");
  return row ? !row->hip && g_str_has_suffix(row->cuda, "/") : !header_is_system(name);
}

// Any other include is taken to mean the nearest file of the project with that name.
static void link_by_name(Sources *sources, GHashTable *by_base, PortFile *file, int i) {
  g_autofree char *name = included_name(file->tokens, i);
  if (!name || file_includes_own(file, i) || !may_be_own(file->tokens, i, name)) return;
  g_autofree char *base = g_path_get_basename(name), *ending = g_strconcat("/", name, NULL);
  GPtrArray *candidates = g_hash_table_lookup(by_base, base);
  if (!candidates) return;
  PortFile *best = NULL;
  FOR_EACH(PortFile, candidate, candidates) {
    if (candidate == file || !g_str_has_suffix(candidate->path, ending)) continue;
    if (file_is_nearer(candidate, best, file)) best = candidate;
  }
  if (!best || strlen(best->name) < strlen(name)) return;
  link_include(file, i, best);
  // A folder that only quotes reach must not hide the system's headers.
  g_autofree char *flag = g_strdup_printf("%s./%.*s", is_quoted(file->tokens, i) ? "-iquote" : "-I",
                                          (int)(strlen(best->name) - strlen(name)), best->name);
  if (!g_ptr_array_find_with_equal_func(sources->include_flags, flag, g_str_equal, NULL))
    g_ptr_array_add(sources->include_flags, g_steal_pointer(&flag));
}

static void close_includes(PortFile *file) {
  g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
  g_autoptr(GPtrArray) reached = g_ptr_array_new();
  g_hash_table_add(seen, file);
  for (unsigned next = 0; next <= reached->len; next++) {
    const PortFile *from = next ? reached->pdata[next - 1] : file;
    FOR_EACH(PortFile, included, from->includes) {
      if (g_hash_table_add(seen, included)) g_ptr_array_add(reached, included);
    }
  }
  g_ptr_array_unref(file->includes);
  file->includes = g_steal_pointer(&reached);
}

// A file that names neither API is HIP if it includes HIP, or if HIP includes it.
static void inherit_dialect(PortFile *file) {
  FOR_EACH(PortFile, included, file->includes) {
    if (file->is_hip == included->is_hip) continue;
    PortFile *other = file->is_hip ? included : file;
    if (!file_mentions(other, "cuda")) other->is_hip = true;
  }
}

void includes_link(Sources *sources) {
  g_autoptr(GHashTable) by_base =
      g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
  FOR_EACH(PortFile, file, sources->files) {
    char *base = strrchr(file->path, '/') + 1;
    if (!g_hash_table_contains(by_base, base))
      g_hash_table_insert(by_base, base, g_ptr_array_new());
    g_ptr_array_add(g_hash_table_lookup(by_base, base), file);
  }
  FOR_EACH(PortFile, file, sources->files) {
    for (int i = 0; !file->flags && i < file->tokens->count; i++)
      link_by_name(sources, by_base, file, i);
  }
  FOR_EACH(PortFile, file, sources->files) close_includes(file);
  FOR_EACH(PortFile, file, sources->files) {
    inherit_dialect(file);
    FOR_EACH(PortFile, included, file->includes) g_ptr_array_add(included->includers, file);
  }
}

bool file_includes_own(const PortFile *file, int i) {
  return g_hash_table_contains(file->included_at, GINT_TO_POINTER(i));
}

PortFile *file_included_at(const PortFile *file, int i) {
  return g_hash_table_lookup(file->included_at, GINT_TO_POINTER(i));
}
