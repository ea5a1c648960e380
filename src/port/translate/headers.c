// #include lines: those that change, and those that a ported file needs besides.
#include <string.h>

#include "port/sources/names.h"
#include "port/translate/translate.h"
#include "port/tree.h"

// What CUDA's libraries bring in, and AMD's do not: the names that need it, and the header.
static const char *const IMPLIED[][2] = {
    {"__half __half2 half2 __float2half __half2float", "hip/hip_fp16.h"},
    {"cuComplex cuDoubleComplex cuFloatComplex", "hip/hip_complex.h"},
};

// The same for standard headers, with each one's other spellings. Without <math.h>, the host may
// have only the integers' abs().
static const char *const STANDARD[][2] = {
    {"isfinite isinf isnan signbit abs", "<math.h> \"math.h\""},
    {"FLT_MAX FLT_MIN FLT_EPSILON DBL_MAX DBL_MIN DBL_EPSILON", "<float.h> <cfloat>"},
    {"memcpy memset memcmp strlen strcmp strcpy", "<string.h> <cstring>"},
};

static const char *line_ending(const Translator *translator) {
  Text text = translator->tokens->source;
  const char *newline = memchr(text.start, '\n', text.size);
  return newline && newline > text.start && newline[-1] == '\r' ? "\r\n" : "\n";
}

static void insert_lines(Translator *translator, size_t at, const char *lines, const char *source) {
  g_autoptr(GString) text = g_string_new(lines);
  g_string_replace(text, "\n", line_ending(translator), 0);
  translator_insert(translator, at, text->str, source);
}

// Support headers lie at the root, and are included by a relative path: no -I is needed.
static char *support_include(const PortFile *file, const char *name) {
  g_autofree char *up = way_to_root(file->name);
  return g_strconcat("\"", up, name, "\"", NULL);
}

// Calls `visit` for each #include that stands inside extern "C" { }.
static void find_in_c_linkage(PortFile *file, void (*visit)(PortFile *, int)) {
  const Tokens *tokens = file->tokens;
  for (int i = 0, end = -1; i < tokens->count; i++) {
    if (token_is(tokens, i, "\"C\"") && token_is(tokens, i + 1, "{"))
      end = MAX(end, (int)token_at(tokens, i + 1)->partner);
    if (i < end && tokens->items[i].kind == TOKEN_HEADER) visit(file, i);
  }
}

static void mark_c_linkage(PortFile *file, int i) {
  PortFile *header = file_included_at(file, i);
  if (!header) {
    file->has_c_linkage = true;
    return;
  }
  header->has_c_linkage = true;
  FOR_EACH(PortFile, inner, header->includes) inner->has_c_linkage = true;
}

void headers_survey(Sources *sources) {
  FOR_EACH(PortFile, file, sources->files) find_in_c_linkage(file, mark_c_linkage);
}

// CUDA's headers are C, and may stand in extern "C". HIP's have templates.
static void keep_cpp_linkage(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  if (!translator->file->has_c_linkage) return;
  insert_lines(translator, token_at(tokens, i - 2)->start,
               "#ifdef __cplusplus\nextern \"C++\" {\n#endif\n", "syntax");
  const char *after = tokens->source.start + token_at(tokens, i)->end;
  // Before a comment, which may go on over several lines.
  insert_lines(translator, after - tokens->source.start, "\n#ifdef __cplusplus\n}\n#endif",
               "syntax");
}

void translate_header(Translator *translator, int i) {
  Text text = token_text(translator->tokens, i);
  g_autofree char *name = included_name(translator->tokens, i);
  const HeaderRow *row = name ? header_find(name) : NULL;
  if (!row || file_includes_own(translator->file, i)) return;
  if (!row->hip) {
    g_autofree char *shown = text_dup(text);
    translator_lacks(translator, i, shown, row->advice);
    return;
  }
  const char *rest = g_str_has_suffix(row->hip, "/") ? name + strlen(row->cuda) : "";
  g_autofree char *include =
      support_file(row->hip)
          ? support_include(translator->file, row->hip)
          : g_strdup_printf("%c%s%s%c", text.start[0], row->hip, rest, text.start[text.size - 1]);
  if (text_is(text, include)) return;
  translator_replace(translator, i, i, include, "high", "header-table");
  keep_cpp_linkage(translator, i);
  // hipBLAS has to be asked for CUDA's types: for its complex ones before ROCm 7, and for __half.
  if (g_str_has_prefix(row->hip, "hipblas") || g_str_has_prefix(row->hip, "hipsolver"))
    insert_lines(translator, token_at(translator->tokens, i - 2)->start,
                 "#ifndef HIPBLAS_V2\n#define HIPBLAS_V2\n#endif\n"
                 "#ifndef HIPBLAS_USE_HIP_HALF\n#define HIPBLAS_USE_HIP_HALF\n#endif\n",
                 "header-table");
}

// After the opening comment and the include guard.
static int first_include_place(const Tokens *tokens) {
  int i = 0;
  if (token_opens_directive(tokens, 0, "ifndef") && token_opens_directive(tokens, 3, "define") &&
      text_equal(token_text(tokens, 2), token_text(tokens, 5)) &&
      token_is(tokens, tokens->count - 1, "endif") &&
      token_at(tokens, 6)->directive != token_at(tokens, 5)->directive) {
    i = 6;
  }
  if (token_opens_directive(tokens, i, "pragma") && token_is(tokens, i + 2, "once")) i += 3;
  return i;
}

static bool starts_with_runtime(const Translator *translator, int place) {
  const Tokens *tokens = translator->tokens;
  // Only standard headers may come before it: any other may need it.
  for (int i = place; token_opens_directive(tokens, i, "include"); i += 3) {
    Text header = token_text(tokens, i + 2);
    if (text_mentions(header, "cuda_runtime.h") || text_mentions(header, "hip/hip_runtime.h") ||
        text_is(header, "<cuda.h>"))
      return true;
    if (memchr(header.start, '_', header.size) || *header.start == '"' ||
        text_starts(header, "<cu"))
      break;
  }
  return false;
}

static void add_include(Translator *translator, int place, const char *header, const char *source) {
  g_autofree char *line = g_strconcat("#include ", header, "\n", NULL);
  insert_lines(translator, token_at(translator->tokens, place)->start, line, source);
}

static bool has_token_in(const PortFile *file, const char *words) {
  for (int i = 0; i < file->tokens->count; i++) {
    if (token_in(file->tokens, i, words) && !file_declares(file, token_text(file->tokens, i)))
      return true;
  }
  return false;
}

static bool includes_library(const PortFile *file, const char *implied) {
  bool found = false;
  for (unsigned f = 0; f <= file->includes->len; f++) {
    const Tokens *tokens = (f ? (PortFile *)file->includes->pdata[f - 1] : file)->tokens;
    for (int i = 0; i < tokens->count; i++) {
      g_autofree char *name = included_name(tokens, i);
      const HeaderRow *row = name ? header_find(name) : NULL;
      if (row && g_strcmp0(row->hip, implied) == 0) return false;
      found |= row && !text_in(text_of(row->library), "runtime driver nvtx nvml");
    }
  }
  return found;
}

// Whether the unit uses one of the names before it includes the header.
static bool needs_standard_header(const PortFile *file, const char *names, const char *headers) {
  for (unsigned f = 0; f <= file->includes->len; f++) {
    const Tokens *tokens = (f ? (PortFile *)file->includes->pdata[f - 1] : file)->tokens;
    for (int i = 0; i < tokens->count; i++) {
      if (!f && tokens->items[i].kind == TOKEN_HEADER && token_in(tokens, i, headers)) return false;
      if (token_is_name(tokens, i) && token_in(tokens, i, names) &&
          !token_in(tokens, i - 1, ":: . ->") && !file_declares(file, token_text(tokens, i)))
        return true;
    }
  }
  return false;
}

// Also for what it includes, which may be inside a namespace or extern "C".
static unsigned support_needed(const PortFile *file) {
  unsigned needed = file->support;
  FOR_EACH(PortFile, included, file->includes) needed |= file->is_header ? 0 : included->support;
  return needed;
}

// The stages take the branches for USE_ROCM as AMD's, but only PyTorch's builds define it.
static bool tests_use_rocm(const Tokens *tokens) {
  bool tests = false;
  for (int i = 0; i < tokens->count; i++) {
    if (!tokens->items[i].directive || !token_is(tokens, i, "USE_ROCM")) continue;
    if (token_is(tokens, i - 1, "define")) return false;
    tests = true;
  }
  return tests;
}

// nvcc includes the runtime's header unasked, and hipcc does not.
void add_includes(Translator *translator) {
  PortFile *file = translator->file;
  int place = first_include_place(translator->tokens);
  bool is_cu = g_str_has_suffix(file->path, ".cu") || g_str_has_suffix(file->path, ".CU");
  bool needs_runtime = is_cu && !file->is_hip && !starts_with_runtime(translator, place);
  if (place >= translator->tokens->count) return;
  if (!file->is_hip && tests_use_rocm(file->tokens))
    insert_lines(translator, token_at(file->tokens, place)->start,
                 "#ifndef USE_ROCM\n#define USE_ROCM 1\n#endif\n", "syntax");
  if (needs_runtime) add_include(translator, place, "<hip/hip_runtime.h>", "header-table");
  for (size_t i = 0; is_cu && !file->is_hip && i < G_N_ELEMENTS(STANDARD); i++) {
    g_autofree char *header = g_strndup(STANDARD[i][1], strcspn(STANDARD[i][1], " "));
    if (needs_standard_header(file, STANDARD[i][0], STANDARD[i][1]))
      add_include(translator, place, header, "header-table");
  }
  for (size_t i = 0; !file->is_hip && i < G_N_ELEMENTS(IMPLIED); i++) {
    if (!has_token_in(file, IMPLIED[i][0]) || !includes_library(file, IMPLIED[i][1])) continue;
    g_autofree char *header = g_strconcat("<", IMPLIED[i][1], ">", NULL);
    add_include(translator, place, header, "header-table");
  }
  for (unsigned i = 0, needed = support_needed(file); SUPPORT_FILES[i].name; i++) {
    if (!(needed >> i & 1)) continue;
    g_autofree char *header = support_include(file, SUPPORT_FILES[i].name);
    add_include(translator, place, header, strstr(header, "warp32") ? "wavefront" : "header-table");
  }
}
