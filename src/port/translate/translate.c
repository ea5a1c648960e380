#include "port/translate/translate.h"

#include <string.h>

#include "port/sources/constructs.h"
#include "port/sources/names.h"
#include "port/sources/symbols.h"

// The newest architecture all of whose device features HIP has on AMD.
enum { EQUIVALENT_ARCH = 600 };
static const char COMPARISONS[] = "< > <= >= == !=";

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
  changes_add(translator->file->changes, (Change){start, end, kept->str, confidence, source});
}

void translator_insert(Translator *translator, size_t byte, const char *text, const char *source) {
  changes_add(translator->file->changes, (Change){byte, byte, (char *)text, "high", source});
}

void translator_drop(Translator *translator, int first, int last) {
  translator_replace(translator, first, last, "", "medium", "syntax");
}

void translator_needs(Translator *translator, const char *support) {
  translator->file->support |= 1u << (support_file(support) - SUPPORT_FILES);
}

void translator_warn(Translator *translator, const char *rule, int first, int last,
                     const char *message, const char *hint) {
  if (translator->branches[first] != BRANCH_NOT_AMD)
    file_report(translator->file, rule, SEVERITY_WARNING, first, last, false, message, hint);
}

void translator_lacks(Translator *translator, int i, const char *what, const char *advice) {
  const char *name = intern(what);
  if (translator->branches[i] == BRANCH_NOT_AMD ||
      !g_hash_table_add(translator->lacking, (char *)name))
    return;
  g_autofree char *message = g_strdup_printf("HIP has no equivalent of %s", what);
  file_report(translator->file, "port-unsupported", SEVERITY_ERROR, i, i, false, message, advice)
      ->lacking = name;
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
  if (!name_find(token_text(tokens, i), &row) || token_is_member(tokens, i)) {
    check_kept_name(translator, i);
    return;
  }
  // A program's own overloads of an intrinsic go with it.
  g_autofree char *support =
      g_strdup_printf("gpuguard_%.*s.h", (int)row.library.size, row.library.start);
  const Symbol *own = symbol_at(translator->file, i);
  bool is_portable = text_starts(row.hip, "portable_");
  if (own && (!is_portable || own->kind != SYMBOL_FUNCTION)) return;
  if (is_portable && translator->file->is_hip) return;
  if (!row.lacking && support_file(support)) translator_needs(translator, support);
  if (row.lacking) {
    g_autofree char *name = token_dup(tokens, i);
    if (!drop_case_label(translator, i)) {
      translator_lacks(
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

static bool is_tested_for_being_defined(const Tokens *tokens, int i) {
  return token_in(tokens, i - 1, "defined ifdef ifndef undef define") ||
         (token_is(tokens, i - 1, "(") && token_is(tokens, i - 2, "defined"));
}

// In HIP __CUDA_ARCH__ is undefined, so a test of it would silently choose the host's branch.
static void translate_arch(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  int64_t wanted = 0;
  bool ends = token_at(tokens, i + 1)->directive != token_at(tokens, i)->directive;
  bool is_flag =
      token_in(tokens, i - 1, "if elif ! && ||") && (ends || token_in(tokens, i + 1, "&& ||"));
  if (is_flag || is_tested_for_being_defined(tokens, i)) {
    translator_replace(translator, i, i, "__HIP_DEVICE_COMPILE__", "high", "syntax");
    return;
  }
  // Clang reads device code in the host's pass too, where the macro is missing.
  g_autofree char *text = g_strdup_printf(
      token_at(tokens, i)->directive ? "(__HIP_DEVICE_COMPILE__ * %d)" : "%d", EQUIVALENT_ARCH);
  translator_replace(translator, i, i, text, "medium", "syntax");
  int sign = i + 1 + token_is(tokens, i + 1, ")");
  int other = token_in(tokens, sign, COMPARISONS)    ? sign + 1
              : token_in(tokens, i - 1, COMPARISONS) ? i - 2
                                                     : -1;
  bool is_equality = token_in(tokens, other < i ? i - 1 : sign, "== !=");
  if (other >= 0 && constant_value(translator->file, other, other, &wanted) &&
      (is_equality ? !wanted : wanted <= EQUIVALENT_ARCH))
    return;
  for (int at = i - 1; token_at(tokens, i)->directive &&
                       token_at(tokens, at)->directive == token_at(tokens, i)->directive;
       at--) {
    if (token_is(tokens, at, "__CUDA_ARCH__") &&
        constant_value(translator->file, at + 2, at + 2, &wanted) && wanted > EQUIVALENT_ARCH)
      return;
  }
  translator_warn(translator, "port-unsupported", i, MAX(i, other),
                  other < 0 ? "this depends on NVIDIA's architecture; on AMD it is taken to be 600"
                            : "this tests for a newer NVIDIA architecture; on AMD the branch for "
                              "older ones is compiled",
                  "Check that the other branch does the work, or test __HIP_PLATFORM_AMD__ too.");
}

// Undefined, they would count as 0, and choose what was written for the oldest nvcc, or nothing.
static void translate_compiler_version(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  const char *text = is_tested_for_being_defined(tokens, i)        ? "__HIPCC__"
                     : token_is(tokens, i, "__CUDACC_VER_MAJOR__") ? "(__HIPCC__ * 13)"
                                                                   : "0";
  translator_replace(translator, i, i, text, "medium", "syntax");
}

// `cuda##name` may as well make the program's own names, so the file must hold the rest of CUDA's.
// Those that HIP spells otherwise are reported.
static bool pastes_runtime_name(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  if (!token_is(tokens, i, "cuda") || !token_is_pasted(tokens, i)) return false;
  int macro = i;
  while (macro > 0 && !token_is(tokens, macro - 1, "define")) macro--;
  bool found = false;
  for (int at = macro + 3; at < tokens->count; at++) {
    if (!text_equal(token_text(tokens, at - 2), token_text(tokens, macro))) continue;
    g_autofree char *rest = token_dup(tokens, at), *name = g_strconcat("cuda", rest, NULL),
                    *hip = g_strconcat("hip", rest, NULL);
    NameRow row;
    if (!name_find(text_of(name), &row)) continue;
    found = true;
    if (text_is(row.hip, hip)) continue;
    g_autofree char *what = g_strconcat(name, " that this macro can paste together", NULL);
    translator_lacks(translator, at, what, "Write the name out in full, and port again.");
  }
  return found;
}

static void translate_name(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  int equals = i - 1 - token_is(tokens, i - 1, "::");
  bool qualifies = token_is(tokens, i + 1, "::") || token_is(tokens, i - 1, "namespace") ||
                   (token_is(tokens, equals, "=") && token_is(tokens, equals - 2, "namespace"));
  qualifies |= token_opens_directive(tokens, equals - 2, "define") &&
               token_at(tokens, i + 1)->directive != token_at(tokens, i)->directive;
  // In outer::cub, it is an alias of the program's own.
  bool is_inner = token_is(tokens, i - 1, "::") && token_is_name(tokens, i - 2) &&
                  token_at(tokens, i - 2)->end == token_at(tokens, i - 1)->start;
  // namespace cub = hipcub; is already what it should be.
  if (qualifies && !is_inner && token_in(tokens, i, "cub CUB_NS_QUALIFIER") &&
      !token_is(tokens, i + 1, "=") && !symbol_at(translator->file, i)) {
    translator_replace(translator, i, i, "hipcub", "high", "name-table");
  } else if (qualifies && token_is(tokens, i, "cuda") && token_is(tokens, i - 1, "::") &&
             token_in(tokens, i - 2, "thrust system")) {
    translator_replace(translator, i, i, "hip", "high", "name-table");
  } else if (token_is(tokens, i, "cuda") && token_is(tokens, i + 1, "::") &&
             token_is(tokens, i + 2, "std")) {
    // Clang lets device code call what is constexpr there.
    translator_replace(translator, i, i + 1, "", "medium", "syntax");
  } else if (pastes_runtime_name(translator, i)) {
    translator_replace(translator, i, i, "hip", "low", "syntax");
  } else if (token_is(tokens, i, "__CUDA_ARCH__")) {
    translate_arch(translator, i);
  } else if (token_is(tokens, i, "__HIP_PLATFORM_HCC__") && !translator->file->is_hip &&
             !token_is(tokens, i - 1, "define")) {
    translator_replace(translator, i, i, "__HIP_PLATFORM_AMD__", "high", "syntax");  // since ROCm 6
  } else if (token_in(tokens, i,
                      "__CUDACC_VER_MAJOR__ __CUDACC_VER_MINOR__ __CUDACC_VER_BUILD__")) {
    if (!translator->file->is_hip && !symbol_at(translator->file, i))
      translate_compiler_version(translator, i);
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

// CUDA has a runtime for kernels to call, and HIP has none.
static void check_device_body(Translator *translator, int body) {
  const Tokens *tokens = translator->tokens;
  if (body >= 0) translator->device_end = (int)token_at(tokens, body)->partner;
  const char *advice = "Do it from the host, or loop over a queue of work.";
  for (int i = body; i >= 0 && i < (int)token_at(tokens, body)->partner; i++) {
    Launch launch;
    NameRow row;
    if (launch_at(tokens, i, &launch)) {
      translator_lacks(translator, launch.callee, "a launch from a kernel", advice);
    } else if (token_is(tokens, i + 1, "(") && text_starts(token_text(tokens, i), "cuda") &&
               name_find(token_text(tokens, i), &row) && !row.lacking &&
               !text_mentions(row.hip, "_t") && !symbol_at(translator->file, i)) {
      g_autofree char *name = token_dup(tokens, i),
                      *what = g_strconcat(name, " in device code", NULL);
      translator_lacks(translator, i, what, advice);
    }
  }
}

// The { of the function that the __device__ at `i` marks, unless that is the host's too; or -1.
static int device_body(const Tokens *tokens, int i) {
  if (!token_is(tokens, i, "__device__") || token_at(tokens, i)->directive ||
      token_is(tokens, i - 1, "__host__") || token_is(tokens, i - 2, "__host__"))
    return -1;
  int end = token_find(tokens, i, "{ ; = __host__");
  return token_is(tokens, end, "{") ? end : -1;
}

static void check_string(Translator *translator, int i) {
  Text text = token_text(translator->tokens, i);
  if (translator->file->is_hip || !memmem(text.start, text.size, "__global__ ", 11)) return;
  translator_warn(translator, "port-skipped", i, i,
                  "this string holds a kernel, which is not ported or scanned",
                  "Move it to a .cu file and port that, or check it for 64 lanes by hand.");
}

static void translate_tokens(Translator *translator, int first, int end);

// An operand of PTX moves, so what changes in it is applied here.
static char *translate_operand(void *context, int first, int last) {
  Translator *translator = context;
  PortFile *file = translator->file;
  GArray *outer = file->changes;
  file->changes = changes_new();
  translate_tokens(translator, first, last);
  g_autoptr(GArray) inner = file->changes;
  file->changes = outer;
  Text text = tokens_text(file->tokens, first, last);
  size_t start = token_at(file->tokens, first)->start;
  for (unsigned i = 0; i < inner->len; i++) {
    g_array_index(inner, Change, i).start -= start;
    g_array_index(inner, Change, i).end -= start;
  }
  return g_string_free(changes_apply(inner, text), FALSE);
}

static bool translate_ptx(Translator *translator, int i, const Ptx *ptx) {
  g_autofree char *possible =
      ptx->lane || translator->rename_only || translator->branches[i] == BRANCH_NOT_AMD
          ? NULL
          : ptx_as_cpp(translator->tokens, ptx, NULL, NULL);
  g_autofree char *cpp =
      possible ? ptx_as_cpp(translator->tokens, ptx, translate_operand, translator) : NULL;
  if (!cpp) return false;
  translator_replace(translator, i, ptx->end, cpp, "medium", "syntax");
  translator_needs(translator, "gpuguard_ptx.h");
  return true;
}

static void translate_tokens(Translator *translator, int first, int end) {
  const Tokens *tokens = translator->tokens;
  for (int i = first; i <= end; i++) {
    Launch launch;
    Kernel kernel;
    Ptx ptx;
    if (tokens->items[i].kind == TOKEN_HEADER) {
      translate_header(translator, i);
    } else if (tokens->items[i].kind == TOKEN_STRING) {
      check_string(translator, i);
    } else if (launch_at(tokens, i, &launch)) {
      join_chevrons(translator, launch.open, "<<<");
      join_chevrons(translator, launch.close, ">>>");
    } else if (kernel_at(tokens, i, &kernel)) {
      check_device_body(translator, kernel.body);
    } else if (device_body(tokens, i) >= 0) {
      check_device_body(translator, device_body(tokens, i));
    } else if (ptx_at(tokens, i, &ptx) && translate_ptx(translator, i, &ptx)) {
      i = ptx.end;
    } else if (tokens->items[i].kind == TOKEN_NAME) {
      int last = translate_warp_construct(translator, i);
      if (last < 0) last = drop_needless_call(translator, i);
      if (last < 0) translate_name(translator, i);
      i = MAX(i, last);
    }
  }
}

static void find_changes(PortFile *file, bool rename_only) {
  file->changes = changes_new();
  file->is_pinned = !rename_only && should_pin(file);
  if (support_file(strrchr(file->path, '/') + 1)) return;
  g_autofree Branch *branches = branches_of_tokens(file->tokens);
  g_autoptr(GHashTable) lacking = g_hash_table_new(NULL, NULL);
  Translator translator = {
      file,
      file->tokens,
      branches,
      width_search(file),
      lacking,
      rename_only,
      !file->is_hip && (file_mentions(file, "<cuda_fp16") || file_mentions(file, "\"cuda_fp16") ||
                        file_mentions(file, "__nv_bfloat16")),
      -1};
  translate_tokens(&translator, 0, file->tokens->count - 1);
  FOR_EACH(Risk, risk, file->risks) {
    risk->fixable &= file->is_pinned || (risk->at_any_width && !rename_only);
  }
}

void translate_sources(Sources *sources, bool rename_only) {
  headers_survey(sources);
  FOR_EACH(PortFile, file, sources->files) find_changes(file, rename_only);
  report_mixed_widths(sources);
  FOR_EACH(PortFile, file, sources->files) {
    if (!support_file(strrchr(file->path, '/') + 1))
      add_includes(&(Translator){.file = file, .tokens = file->tokens});
    file->ported = changes_apply(file->changes, file->tokens->source);
  }
}
