#include "port/sources/sources.h"

#include <string.h>
#include <sys/stat.h>

#include "port/sources/branches.h"
#include "port/sources/loader.h"
#include "port/sources/symbols.h"
#include "report/error.h"
#include "report/files.h"

static void file_free(PortFile *file) {
  g_free(file->path);
  g_bytes_unref(file->content);
  tokens_free(file->tokens);
  symbols_free(file->symbols);
  g_array_unref(file->line_starts);
  g_ptr_array_unref(file->includes);
  g_hash_table_unref(file->included_at);
  g_ptr_array_unref(file->includers);
  if (file->flags) g_ptr_array_unref(file->flags);
  g_ptr_array_unref(file->risks);
  if (file->changes) g_array_unref(file->changes);
  if (file->ported) g_string_free(file->ported, TRUE);
  if (file->optimized) g_string_free(file->optimized, TRUE);
  g_array_unref(file->kernels);
  if (file->fixer.edits) g_array_unref(file->fixer.edits);
  if (file->optimization.proposals) g_array_unref(file->optimization.proposals);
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
  g_autofree Branch *branches = NULL;
  for (int i = 0; i < tokens->count; i++) {
    Text text = token_text(tokens, i);
    if (tokens->items[i].kind == TOKEN_HEADER) {
      // HIP's header in a branch for AMD is the mark of CUDA code that builds for both.
      bool of_hip = text_starts((Text){text.start + 1, text.size - 1}, "hip/");
      if (of_hip && !branches) branches = branches_of_tokens(tokens);
      hip |= of_hip && branches[i] != BRANCH_ONLY_AMD;
      cuda |= text_starts((Text){text.start + 1, text.size - 1}, "cuda_runtime") ||
              text_is(text, "<cuda.h>");
    } else if (token_is(tokens, i, "main")) {
      file->has_main |=
          token_is(tokens, i + 1, "(") && token_in(tokens, i - 1, "int void auto int32_t signed");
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
      .includers = g_ptr_array_new(),
      .included_at = g_hash_table_new(NULL, NULL),
      .risks = g_ptr_array_new_with_free_func((GDestroyNotify)risk_free),
      .kernels = g_array_new(FALSE, FALSE, sizeof(KernelFacts)),
  };
  classify(file);
  file->symbols = symbols_new(file);
  g_ptr_array_add(sources->files, file);
  return file;
}

PortFile *source_add(Loader *loader, const char *path, GError **error) {
  PortFile *file = g_hash_table_lookup(loader->by_path, path);
  if (file) return file;
  g_autoptr(GBytes) content = file_read(path, error);
  file = content ? add_text(loader->sources, path, content, error) : NULL;
  struct stat status;
  if (file && stat(path, &status) == 0) file->mode = status.st_mode;
  if (file) g_hash_table_insert(loader->by_path, file->path, file);
  return file;
}

void sources_widen_root(Sources *sources, const char *folder) {
  if (!sources->root) sources->root = g_strdup(folder);
  while (!path_below(sources->root, folder)) {
    g_autofree char *narrow = sources->root;
    sources->root = g_path_get_dirname(narrow);
  }
}

// Both kinds of file start with their path.
static int compare_paths(const void *a, const void *b) {
  return strcmp(**(char **const *)a, **(char **const *)b);
}

static void name_files(Sources *sources) {
  g_ptr_array_sort(sources->files, compare_paths);
  g_ptr_array_sort(sources->others, compare_paths);
  FOR_EACH(PortFile, file, sources->files) file->name = path_below(sources->root, file->path);
  FOR_EACH(OtherFile, other, sources->others) other->name = path_below(sources->root, other->path);
}

static void other_free(OtherFile *other) {
  g_free(other->path);
  g_free(other->link);
  g_free(other->link_place);
  g_bytes_unref(other->content);
  if (other->changes) g_array_unref(other->changes);
  if (other->ported) g_string_free(other->ported, TRUE);
  g_free(other);
}

static Sources *sources_new(void) {
  Sources *sources = g_new(Sources, 1);
  *sources = (Sources){
      .files = g_ptr_array_new_with_free_func((GDestroyNotify)file_free),
      .withheld = g_ptr_array_new_with_free_func((GDestroyNotify)file_free),
      .others = g_ptr_array_new_with_free_func((GDestroyNotify)other_free),
      .left_out = g_ptr_array_new_with_free_func(g_free),
      .include_flags = g_ptr_array_new_with_free_func(g_free),
      .risks = g_ptr_array_new_with_free_func((GDestroyNotify)risk_free),
  };
  return sources;
}

static void loader_clear(Loader *loader) {
  g_ptr_array_unref(loader->named);
  g_hash_table_unref(loader->by_path);
  g_hash_table_unref(loader->others);
  g_hash_table_unref(loader->ignores);
  g_free(loader->project);
  g_ptr_array_unref(loader->folders);
  g_hash_table_unref(loader->flags);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Loader, loader_clear)

static bool load_files(Loader *loader, GError **error) {
  const GPtrArray *files = loader->sources->files;
  FOR_EACH(char, path, loader->named) {
    if (!listing_add_named(loader, path, error)) return false;
  }
  if (!compile_commands_read(loader, error)) return false;
  for (unsigned i = 0; i < files->len; i++) {
    if (!includes_add_headers(loader, files->pdata[i], error)) return false;
  }
  listing_place_links(loader);
  if (files->len) return true;
  const char *why = loader->sources->risks->len      ? ", except behind links: name those too"
                    : loader->sources->left_out->len ? ", except in what git ignores"
                                                     : "";
  return error_set(error, "no CUDA, C or C++ source file in %s%s", loader->request->paths[0], why);
}

Sources *sources_load(const SourceRequest *request, GError **error) {
  g_autoptr(Sources) sources = sources_new();
  g_auto(Loader) loader = {
      .sources = sources,
      .request = request,
      .named = g_ptr_array_new_with_free_func(g_free),
      .by_path = g_hash_table_new(g_str_hash, g_str_equal),
      .others = g_hash_table_new(g_str_hash, g_str_equal),
      .ignores = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                       (GDestroyNotify)g_hash_table_unref),
      .folders = g_ptr_array_new_with_free_func(g_free),
      .flags =
          g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref),
  };
  for (char *const *path = request->paths; *path; path++)
    g_ptr_array_add(loader.named, g_canonicalize_filename(*path, NULL));
  if (!load_files(&loader, error)) return NULL;
  name_files(sources);
  FOR_EACH(PortFile, file, sources->files) compile_commands_apply(&loader, file);
  includes_link(sources);
  return g_steal_pointer(&sources);
}

Sources *sources_of_text(const char *path, GBytes *content, GError **error) {
  g_autoptr(Sources) sources = sources_new();
  sources->root = g_path_get_dirname(path);
  if (!add_text(sources, path, content, error)) return NULL;
  name_files(sources);
  return g_steal_pointer(&sources);
}

void sources_set_withheld_apart(Sources *sources) {
  for (unsigned i = sources->files->len; i-- > 0;) {
    if (((PortFile *)sources->files->pdata[i])->is_withheld)
      g_ptr_array_add(sources->withheld, g_ptr_array_steal_index(sources->files, i));
  }
  FOR_EACH(PortFile, file, sources->files) {
    for (int i = 0; sources->withheld->len && i < file->tokens->count; i++) {
      const PortFile *header = file_included_at(file, i);
      if (!header || !header->is_withheld) continue;
      bool needs_porting = header->risks->len || (header->changes && header->changes->len);
      file_report(file, "port-skipped", needs_porting ? SEVERITY_WARNING : SEVERITY_NOTE, i, i,
                  false,
                  needs_porting ? "git ignores this header, so it is left out, but it needs porting"
                                : "git ignores this header, so it is left out of the port",
                  "If your build does not make it, name it as a path too.");
    }
  }
}

void sources_free(Sources *sources) {
  g_free(sources->root);
  g_free(sources->compile_commands);
  GPtrArray *lists[] = {sources->files,    sources->withheld,      sources->others,
                        sources->left_out, sources->include_flags, sources->risks};
  for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) g_ptr_array_unref(lists[i]);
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

static Risk *risk_new(const char *rule, Severity severity, const char *path, int line,
                      const char *message, const char *hint) {
  Finding *finding = finding_new(rule, severity, path, line);
  finding->message = g_strdup(message);
  finding->hint = g_strdup(hint);
  Risk *risk = g_realloc(finding, sizeof(Risk));
  *risk = (Risk){risk->finding, severity, .token = -1};
  return risk;
}

Risk *file_report(PortFile *file, const char *rule, Severity severity, int first, int last,
                  bool fixable, const char *message, const char *hint) {
  size_t start = token_at(file->tokens, first)->start, end = token_at(file->tokens, last)->end;
  Risk *risk = risk_new(rule, severity, file->path, file_line_of(file, start), message, hint);
  Finding *finding = &risk->finding;
  if (end > start) {
    finding->column = column_of(file, finding->line, start);
    finding->end_line = file_line_of(file, end - 1);
    finding->end_column = column_of(file, finding->end_line, end);
  }
  risk->token = first;
  risk->fixable = fixable;
  g_ptr_array_add(file->risks, risk);
  return risk;
}

Risk *sources_report(Sources *sources, const char *rule, Severity severity, const char *path,
                     int line, const char *message, const char *hint) {
  Risk *risk = risk_new(rule, severity, path, line, message, hint);
  g_ptr_array_add(sources->risks, risk);
  return risk;
}

void risk_free(Risk *risk) {
  finding_free(&risk->finding);
}

bool finding_is_fixed(const Finding *finding) {
  // The report may also hold risks about comments, which are no Risk.
  bool is_risk =
      g_str_has_prefix(finding->rule, "wave-") || g_str_has_prefix(finding->rule, "port-");
  return is_risk && ((const Risk *)finding)->fixed_by;
}

const char *risk_name(Severity severity) {
  static const char *const names[] = {"medium", "high", "critical"};
  return names[severity];
}
