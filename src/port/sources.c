#include "port/sources.h"

#include <string.h>

#include "port/names.h"
#include "port/symbols.h"
#include "report/error.h"
#include "report/files.h"

typedef struct {
  Sources *sources;
  GHashTable *by_path;  // to PortFile, or to NULL for a file that is only copied
  const char *skipped;
} Loader;

static void file_free(PortFile *file) {
  g_free(file->path);
  g_bytes_unref(file->content);
  tokens_free(file->tokens);
  symbols_free(file->symbols);
  g_array_unref(file->line_starts);
  g_ptr_array_unref(file->includes);
  g_ptr_array_unref(file->findings);
  if (file->changes) g_array_unref(file->changes);
  if (file->ported) g_string_free(file->ported, TRUE);
  if (file->optimized) g_string_free(file->optimized, TRUE);
  json_decref(file->entry);
  g_free(file);
}

static GArray *find_line_starts(Text text) {
  GArray *starts = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  for (const char *at = text.start, *end = at + text.size; at < end;) {
    uint32_t start = at - text.start;
    g_array_append_val(starts, start);
    const char *newline = memchr(at, '\n', end - at);
    at = newline ? newline + 1 : end;
  }
  return starts;
}

static void classify(PortFile *file) {
  const Tokens *tokens = file->tokens;
  bool hip = false, cuda = false;
  for (int i = 0; i < tokens->count; i++) {
    Text text = token_text(tokens, i);
    if (tokens->items[i].kind == TOKEN_HEADER) {
      hip |= text_starts((Text){text.start + 1, text.size - 1}, "hip/");
      cuda |= text_starts((Text){text.start + 1, text.size - 1}, "cuda_runtime");
    } else if (token_is(tokens, i, "main")) {
      file->has_main |= token_is(tokens, i + 1, "(") && token_in(tokens, i - 1, "int void auto");
    }
  }
  file->is_hip = hip && !cuda;
  Text suffix = text_of(strrchr(file->path, '.') ?: "");
  g_autofree char *lower = g_ascii_strdown(suffix.start, (gssize)suffix.size);
  file->is_header = !text_in(text_of(lower), ".cu .hip .c .cc .cpp .cxx");
}

static const char *refusal_of(Text text) {
  if (text.size > MAX_SOURCE_SIZE) return "is larger than the limit of 16 MiB";
  if (memchr(text.start, 0, text.size)) return "is binary or UTF-16; save it as UTF-8";
  bool only_cr = memchr(text.start, '\r', text.size) && !memchr(text.start, '\n', text.size);
  return only_cr ? "ends its lines with CR alone; save it with LF or CRLF" : NULL;
}

static PortFile *add_text(Sources *sources, const char *path, GBytes *content, GError **error) {
  Text text = {g_bytes_get_data(content, NULL) ?: "", g_bytes_get_size(content)};
  const char *refusal = refusal_of(text);
  g_autoptr(Tokens) tokens = refusal ? NULL : tokens_new(text);
  if (tokens && tokens->depth > MAX_NESTING)
    refusal = "nests brackets deeper than the limit of 256";
  if (refusal || !tokens) {
    error_set(error, "%s %s", path_shorten(path), refusal);
    return NULL;
  }
  PortFile *file = g_new(PortFile, 1);
  *file = (PortFile){
      .path = g_strdup(path),
      .content = g_bytes_ref(content),
      .tokens = g_steal_pointer(&tokens),
      .line_starts = find_line_starts(text),
      .includes = g_ptr_array_new(),
      .findings = g_ptr_array_new_with_free_func((GDestroyNotify)finding_free),
      .entry = json_object(),
  };
  classify(file);
  file->symbols = symbols_new(file);
  g_ptr_array_add(sources->files, file);
  return file;
}

static bool add_source(Loader *loader, const char *path, GError **error) {
  if (g_hash_table_lookup(loader->by_path, path)) return true;
  g_autoptr(GBytes) content = file_read(path, error);
  PortFile *file = content ? add_text(loader->sources, path, content, error) : NULL;
  if (file) g_hash_table_insert(loader->by_path, g_strdup(path), file);
  return file != NULL;
}

static bool is_source(const char *path) {
  return language_of_path(path) == LANGUAGE_CUDA || g_str_has_suffix(path, ".inl");
}

static bool add_folder(Loader *loader, const char *folder, GError **error) {
  g_autoptr(GDir) listing = g_dir_open(folder, 0, error);
  if (!listing) return false;
  for (const char *name; (name = g_dir_read_name(listing));) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    if (name[0] == '.' || g_strcmp0(path, loader->skipped) == 0) continue;
    if (g_file_test(path, G_FILE_TEST_IS_DIR)) {
      if (!g_file_test(path, G_FILE_TEST_IS_SYMLINK) && !add_folder(loader, path, error))
        return false;
    } else if (!g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
      continue;
    } else if (is_source(path)) {
      if (!add_source(loader, path, error)) return false;
    } else if (!g_hash_table_contains(loader->by_path, path)) {
      g_hash_table_insert(loader->by_path, g_steal_pointer(&path), NULL);
    }
  }
  return true;
}

static void widen_root(Sources *sources, const char *folder) {
  if (!sources->root) sources->root = g_strdup(folder);
  while (!path_below(sources->root, folder)) {
    g_autofree char *narrow = sources->root;
    sources->root = g_path_get_dirname(narrow);
  }
}

static bool add_path(Loader *loader, const char *given, GError **error) {
  g_autofree char *path = g_canonicalize_filename(given, NULL);
  if (g_file_test(path, G_FILE_TEST_IS_DIR)) {
    widen_root(loader->sources, path);
    return add_folder(loader, path, error);
  }
  if (g_file_test(path, G_FILE_TEST_EXISTS) && !is_source(path)) {
    return error_set(error, "%s is not a CUDA, C or C++ source file", given);
  }
  return add_source(loader, path, error);
}

static char *included_name(const Tokens *tokens, int i) {
  Text text = token_text(tokens, i);
  bool is_header = tokens->items[i].kind == TOKEN_HEADER && text.size > 2;
  return is_header ? g_strndup(text.start + 1, text.size - 2) : NULL;
}

// A header in quotes beside its includer is part of the port, named or not.
static bool add_neighbours(Loader *loader, PortFile *file, GError **error) {
  g_autofree char *folder = g_path_get_dirname(file->path);
  widen_root(loader->sources, folder);
  for (int i = 0; i < file->tokens->count; i++) {
    g_autofree char *name = included_name(file->tokens, i);
    if (!name || *token_text(file->tokens, i).start != '"' || g_path_is_absolute(name)) continue;
    g_autofree char *path = g_canonicalize_filename(name, folder);
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR)) continue;
    if (!add_source(loader, path, error)) return false;
    g_ptr_array_add(file->includes, g_hash_table_lookup(loader->by_path, path));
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

// Any other include is taken to mean the nearest file of the project with that name.
static void link_by_name(Sources *sources, GHashTable *by_base, PortFile *file, const char *name) {
  g_autofree char *base = g_path_get_basename(name), *ending = g_strconcat("/", name, NULL);
  GPtrArray *candidates = g_hash_table_lookup(by_base, base);
  if (!candidates || header_find(name)) return;
  PortFile *best = NULL;
  FOR_EACH(PortFile, candidate, candidates) {
    if (candidate == file || !g_str_has_suffix(candidate->path, ending)) continue;
    if (file_is_nearer(candidate, best, file)) best = candidate;
  }
  if (!best || strlen(best->name) < strlen(name) || g_ptr_array_find(file->includes, best, NULL)) {
    return;
  }
  g_ptr_array_add(file->includes, best);
  g_autofree char *folder = g_strndup(best->name, strlen(best->name) - strlen(name));
  if (!g_ptr_array_find_with_equal_func(sources->include_folders, folder, g_str_equal, NULL)) {
    g_ptr_array_add(sources->include_folders, g_steal_pointer(&folder));
  }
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

static int compare_files(const void *a, const void *b) {
  return strcmp((*(PortFile *const *)a)->path, (*(PortFile *const *)b)->path);
}

static void link_files(Sources *sources) {
  g_ptr_array_sort(sources->files, compare_files);
  g_autoptr(GHashTable) by_base =
      g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
  FOR_EACH(PortFile, file, sources->files) {
    file->name = path_below(sources->root, file->path);
    char *base = strrchr(file->path, '/') + 1;
    if (!g_hash_table_contains(by_base, base))
      g_hash_table_insert(by_base, base, g_ptr_array_new());
    g_ptr_array_add(g_hash_table_lookup(by_base, base), file);
  }
  FOR_EACH(PortFile, file, sources->files) {
    for (int i = 0; i < file->tokens->count; i++) {
      g_autofree char *name = included_name(file->tokens, i);
      if (name) link_by_name(sources, by_base, file, name);
    }
  }
  FOR_EACH(PortFile, file, sources->files) close_includes(file);
  FOR_EACH(PortFile, file, sources->files) inherit_dialect(file);
}

static Sources *sources_new(void) {
  Sources *sources = g_new(Sources, 1);
  *sources = (Sources){
      .files = g_ptr_array_new_with_free_func((GDestroyNotify)file_free),
      .others = g_ptr_array_new_with_free_func(g_free),
      .include_folders = g_ptr_array_new_with_free_func(g_free),
  };
  return sources;
}

static void keep_other(void *path, void *file, void *others) {
  if (!file) g_ptr_array_add(others, g_strdup(path));
}

Sources *sources_load(char *const *paths, const char *skipped, GError **error) {
  g_autoptr(Sources) sources = sources_new();
  g_autoptr(GHashTable) by_path = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  Loader loader = {sources, by_path, skipped};
  for (char *const *path = paths; *path; path++) {
    if (!add_path(&loader, *path, error)) return NULL;
  }
  for (unsigned i = 0; i < sources->files->len; i++) {
    if (!add_neighbours(&loader, sources->files->pdata[i], error)) return NULL;
  }
  if (!sources->files->len) {
    error_set(error, "no CUDA, C or C++ source file in %s", paths[0]);
    return NULL;
  }
  g_hash_table_foreach(by_path, keep_other, sources->others);
  link_files(sources);
  return g_steal_pointer(&sources);
}

Sources *sources_of_text(const char *path, GBytes *content, GError **error) {
  g_autoptr(Sources) sources = sources_new();
  sources->root = g_path_get_dirname(path);
  if (!add_text(sources, path, content, error)) return NULL;
  link_files(sources);
  return g_steal_pointer(&sources);
}

void sources_free(Sources *sources) {
  g_free(sources->root);
  g_ptr_array_unref(sources->files);
  g_ptr_array_unref(sources->others);
  g_ptr_array_unref(sources->include_folders);
  g_free(sources);
}

int file_line_of(const PortFile *file, size_t byte) {
  unsigned low = 0, high = file->line_starts->len;
  while (low + 1 < high) {
    unsigned middle = (low + high) / 2;
    *(g_array_index(file->line_starts, uint32_t, middle) <= byte ? &low : &high) = middle;
  }
  return (int)low + 1;
}

bool file_mentions(const PortFile *file, const char *prefix) {
  for (unsigned f = 0; f <= file->includes->len; f++) {
    const Tokens *tokens = (f ? (PortFile *)file->includes->pdata[f - 1] : file)->tokens;
    if (!memmem(tokens->source.start, tokens->source.size, prefix, strlen(prefix))) continue;
    for (int i = 0; i < tokens->count; i++) {
      if (text_starts(token_text(tokens, i), prefix)) return true;
    }
  }
  return false;
}

static int column_of(const PortFile *file, int line, size_t byte) {
  Text text = file->tokens->source;
  size_t start = line > 1 ? g_array_index(file->line_starts, uint32_t, line - 1)
                          : bom_size(text.start, text.size);
  int column = 1;
  for (size_t i = start; i < byte; i++) column += (text.start[i] & 0xC0) != 0x80;
  return column;
}

Finding *file_report(PortFile *file, const char *rule, Severity severity, int first, int last,
                     bool fixable, const char *message, const char *hint) {
  size_t start = token_at(file->tokens, first)->start, end = token_at(file->tokens, last)->end;
  Finding *finding = finding_new(rule, severity, file->path, file_line_of(file, start));
  if (end > start) {
    finding->column = column_of(file, finding->line, start);
    finding->end_line = file_line_of(file, end - 1);
    finding->end_column = column_of(file, finding->end_line, end);
  }
  finding->message = g_strdup(message);
  finding->hint = g_strdup(hint);
  finding->extra = json_pack("{ss,sb,ss}", "risk", risk_name(severity), "fixable", fixable,
                             "origin", "estimated");
  g_ptr_array_add(file->findings, finding);
  return finding;
}

bool risk_is_fixable(const Finding *finding) {
  return json_is_true(json_object_get(finding->extra, "fixable"));
}

bool risk_is_fixed(const Finding *finding) {
  return json_object_get(finding->extra, "fixed_by");
}

const char *risk_name(Severity severity) {
  static const char *const names[] = {"medium", "high", "critical"};
  return names[severity];
}
