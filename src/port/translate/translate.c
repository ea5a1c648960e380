#include "port/translate/translate.h"

#include <string.h>

#include "port/sources/constructs.h"
#include "port/sources/names.h"
#include "port/sources/symbols.h"
#include "report/files.h"
#include "syntax/edit.h"

// The newest architecture all of whose device features HIP has on AMD.
enum { EQUIVALENT_ARCH = 600 };

static void add_change(PortFile *file, Change change) {
  change.text = g_strdup(change.text);
  g_array_append_val(file->changes, change);
}

void translator_replace(Translator *translator, int first, int last, const char *text,
                        const char *confidence, const char *source) {
  size_t start = token_at(translator->tokens, first)->start,
         end = token_at(translator->tokens, last)->end;
  // Line breaks inside the replaced tokens stay, so that line numbers do.
  g_autoptr(GString) kept = g_string_new(text);
  const char *original = translator->tokens->source.start;
  for (size_t i = start; i < end; i++) {
    if (original[i] != '\n') continue;
    if (token_at(translator->tokens, first)->directive) g_string_append(kept, " \\");
    g_string_append(kept, original[i - 1] == '\r' ? "\r\n" : "\n");
  }
  add_change(translator->file, (Change){start, end, kept->str, confidence, source});
}

void translator_insert(Translator *translator, size_t byte, const char *text, const char *source) {
  add_change(translator->file, (Change){byte, byte, (char *)text, "high", source});
}

void translator_drop(Translator *translator, int first, int last) {
  translator_replace(translator, first, last, "", "medium", "syntax");
}

static void report_lacking(Translator *translator, int i, const char *what, const char *advice) {
  g_autofree char *message = g_strdup_printf("HIP has no equivalent of %s", what);
  FOR_EACH(Finding, earlier, translator->file->findings) {
    if (strcmp(earlier->message, message) == 0) return;
  }
  Finding *finding = file_report(translator->file, "port-unsupported", SEVERITY_ERROR, i, i, false,
                                 message, advice);
  g_autofree char *name = g_utf8_make_valid(what, -1);
  json_object_set_new(finding->extra, "name", json_string(name));
}

// Support headers lie at the root, and are included by a relative path: no -I is needed.
static void append_support_include(GString *out, const PortFile *file, const char *quoted) {
  g_string_append_c(out, '"');
  for (const char *at = file->name; (at = strchr(at, '/')); at++) g_string_append(out, "../");
  g_string_append(out, quoted + 1);
}

static void translate_header(Translator *translator, int i) {
  Text text = token_text(translator->tokens, i);
  g_autofree char *name = g_strndup(text.start + 1, MAX(text.size, 2) - 2);
  const HeaderRow *row = header_find(name);
  if (!row || file_includes_own(translator->file, i)) return;
  if (!row->hip) {
    g_autofree char *shown = text_dup(text);
    report_lacking(translator, i, shown, row->advice);
    return;
  }
  g_autoptr(GString) include = g_string_new("");
  if (row->hip[0] == '"') {
    append_support_include(include, translator->file, row->hip);
  } else {
    const char *rest = g_str_has_suffix(row->hip, "/") ? name + strlen(row->cuda) : "";
    g_string_printf(include, "%c%s%s%c", text.start[0], row->hip, rest, text.start[text.size - 1]);
  }
  if (!text_is(text, include->str))
    translator_replace(translator, i, i, include->str, "high", "header-table");
}

// HIP never gives a status that it lacks, so the label can go. The statements after it stay.
static bool drop_case_label(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  if (!token_is(tokens, i - 1, "case") || !token_is(tokens, i + 1, ":")) return false;
  g_autofree char *name = token_dup(tokens, i),
                  *text = g_strdup_printf("/* case %s: not in HIP */", name);
  translator_replace(translator, i - 1, i + 1, text, "medium", "syntax");
  return true;
}

static void translate_table_name(Translator *translator, int i) {
  NameRow row;
  const Tokens *tokens = translator->tokens;
  if (!name_find(token_text(tokens, i), &row) || token_is_member(tokens, i) ||
      symbol_at(translator->file, i))
    return;
  if (row.lacking) {
    g_autofree char *name = token_dup(tokens, i);
    if (!drop_case_label(translator, i)) {
      report_lacking(
          translator, i, name,
          "Rewrite this with what HIP has, or leave it out under #ifndef __HIP_PLATFORM_AMD__.");
    }
    return;
  }
  g_autofree char *hip = text_dup(row.hip);
  const char *confidence = text_is(row.rule, "approximate") ? "low"
                           : text_is(row.rule, "spelling")  ? "medium"
                                                            : "high";
  translator_replace(translator, i, i, hip, confidence, "name-table");
}

// In HIP __CUDA_ARCH__ is undefined, so a test of it would silently choose the host's branch.
static void translate_arch(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  int64_t wanted = 0;
  if (!token_in(tokens, i + 1, "< > <= >= == !=")) {
    translator_replace(translator, i, i, "__HIP_DEVICE_COMPILE__", "high", "syntax");
    return;
  }
  g_autofree char *text = g_strdup_printf("(__HIP_DEVICE_COMPILE__ * %d)", EQUIVALENT_ARCH);
  translator_replace(translator, i, i, text, "medium", "syntax");
  if (constant_value(translator->file, i + 2, i + 2, &wanted) && wanted <= EQUIVALENT_ARCH) return;
  file_report(
      translator->file, "port-unsupported", SEVERITY_WARNING, i, i + 2, false,
      "this tests for a newer NVIDIA architecture; on AMD the branch for older ones is compiled",
      "Check that the other branch does the work, or test __HIP_PLATFORM_AMD__ too.");
}

static void translate_name(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  bool qualifies = token_is(tokens, i + 1, "::") || token_is(tokens, i - 1, "namespace") ||
                   (token_is(tokens, i - 1, "=") && token_is(tokens, i - 3, "namespace"));
  if (qualifies && token_is(tokens, i, "cub") && !symbol_at(translator->file, i)) {
    translator_replace(translator, i, i, "hipcub", "high", "name-table");
  } else if (qualifies && token_is(tokens, i, "cuda") && token_is(tokens, i - 1, "::") &&
             token_in(tokens, i - 2, "thrust system")) {
    translator_replace(translator, i, i, "hip", "high", "name-table");
  } else if (token_is(tokens, i, "__CUDA_ARCH__")) {
    translate_arch(translator, i);
  } else if (!translate_call(translator, i)) {
    translate_declaration(translator, i);
    translate_table_name(translator, i);
  }
}

// nvcc accepts `<< <` and `>> >`, which editors leave behind. Clang does not.
static void join_chevrons(Translator *translator, int i, const char *joined) {
  if (token_at(translator->tokens, i)->end == token_at(translator->tokens, i + 1)->start) return;
  translator_replace(translator, i, i + 1, joined, "high", "syntax");
}

static void report_launch_from_kernel(Translator *translator, const Kernel *kernel) {
  const Tokens *tokens = translator->tokens;
  Launch launch;
  for (int i = kernel->body; i >= 0 && i < (int)token_at(tokens, kernel->body)->partner; i++) {
    if (launch_at(tokens, i, &launch)) {
      report_lacking(translator, launch.callee, "a launch from a kernel",
                     "Launch from the host, or loop over a queue of work.");
    }
  }
}

static void translate_tokens(Translator *translator) {
  const Tokens *tokens = translator->tokens;
  for (int i = 0; i < tokens->count; i++) {
    Launch launch;
    Kernel kernel;
    if (tokens->items[i].kind == TOKEN_HEADER) {
      translate_header(translator, i);
    } else if (launch_at(tokens, i, &launch)) {
      join_chevrons(translator, launch.open, "<<<");
      join_chevrons(translator, launch.close, ">>>");
    } else if (kernel_at(tokens, i, &kernel)) {
      report_launch_from_kernel(translator, &kernel);
    } else if (tokens->items[i].kind == TOKEN_NAME) {
      int last = translate_warp_construct(translator, i);
      if (last < 0) translate_name(translator, i);
      i = MAX(i, last);
    }
  }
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
  Text text = translator->tokens->source;
  const char *newline = memchr(text.start, '\n', text.size);
  const char *ending = newline && newline > text.start && newline[-1] == '\r' ? "\r\n" : "\n";
  size_t at = token_at(translator->tokens, place)->start;
  g_autofree char *line = g_strconcat("#include ", header, ending, NULL);
  translator_insert(translator, at, line, source);
}

// Also for what it includes, which may be inside a namespace or extern "C".
static bool needs_warp_header(const PortFile *file) {
  FOR_EACH(PortFile, included, file->includes) {
    if (!file->is_header && included->uses_warp32) return true;
  }
  return file->uses_warp32;
}

// nvcc includes the runtime's header unasked, and hipcc does not.
static void add_includes(Translator *translator) {
  PortFile *file = translator->file;
  int place = first_include_place(translator->tokens);
  bool is_cu = g_str_has_suffix(file->path, ".cu") || g_str_has_suffix(file->path, ".CU");
  bool needs_runtime = is_cu && !file->is_hip && !starts_with_runtime(translator, place);
  if (place >= translator->tokens->count) return;
  if (needs_runtime) add_include(translator, place, "<hip/hip_runtime.h>", "header-table");
  if (!needs_warp_header(file)) return;
  g_autoptr(GString) header = g_string_new("");
  append_support_include(header, file, "\"gpuguard_warp32.h\"");
  add_include(translator, place, header->str, "wavefront");
}

// HIP code is left alone, unless it is certain to assume 32 lanes. So is code with a warp size of
// its own for AMD, unless it mixes that with 32.
static bool should_pin(const PortFile *file) {
  if (support_file(strrchr(file->path, '/') + 1)) return false;
  bool certain = false, mixed = false;
  FOR_EACH(Finding, finding, file->findings) {
    if (!risk_is_fixable(finding)) continue;
    certain |= finding->severity == SEVERITY_ERROR;
    mixed |= finding->severity == SEVERITY_WARNING &&
             text_in(text_of(finding->rule),
                     "wave-index wave-block wave-shared wave-shuffle wave-reduction");
  }
  if (file_knows_wide_waves(file)) return (certain || mixed) && file_only_defines_wide_waves(file);
  return !file->is_hip || certain;
}

static void change_clear(void *change) {
  g_free(((Change *)change)->text);
}

static int compare_changes(const void *left, const void *right) {
  const Change *a = left, *b = right;
  if (a->start != b->start) return a->start < b->start ? -1 : 1;
  if (a->end != b->end) return a->end < b->end ? -1 : 1;
  return (*b->text == '#') - (*a->text == '#');  // a new #include has to start its line
}

// A name inside an argument that was left out is not a change.
static void drop_covered_changes(GArray *changes) {
  for (unsigned i = 1; i < changes->len;) {
    if (g_array_index(changes, Change, i).start < g_array_index(changes, Change, i - 1).end) {
      g_array_remove_index(changes, i);
    } else {
      i++;
    }
  }
}

static void find_changes(PortFile *file, bool pins_warps) {
  file->changes = g_array_new(FALSE, FALSE, sizeof(Change));
  g_array_set_clear_func(file->changes, change_clear);
  translate_tokens(&(Translator){file, file->tokens, .pins_warps = pins_warps});
  FOR_EACH(Finding, finding, file->findings) {
    if (!pins_warps) json_object_set(finding->extra, "fixable", json_false());
  }
}

static void apply_changes(PortFile *file) {
  add_includes(&(Translator){.file = file, .tokens = file->tokens});
  g_array_sort(file->changes, compare_changes);
  drop_covered_changes(file->changes);
  g_autoptr(GArray) edits = edits_new();
  for (unsigned i = 0; i < file->changes->len; i++) {
    const Change *change = &g_array_index(file->changes, Change, i);
    edits_add(edits, change->start, change->end, change->text);
  }
  file->ported = edits_apply(edits, file->tokens->source);
}

void translate_sources(Sources *sources, bool rename_only) {
  FOR_EACH(PortFile, file, sources->files) find_changes(file, !rename_only && should_pin(file));
  FOR_EACH(PortFile, file, sources->files) apply_changes(file);
}
