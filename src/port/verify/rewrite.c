// Turns the syntax that only GPU compilers know into C++ for the emulator. It works on preprocessed
// text, in which macros and headers hide nothing.
//
//   k<<<grid, block>>>(a)             (emu::configure(grid, block), k(a))
//   __global__ void k(T a) { ... }    void k(T a) { emu::run("k", bound, [=]() mutable { ... }); }
//   __shared__ T s[N];                thread_local T s[N];
//   extern __shared__ T s[];          static T (&s)[] = emu::DynamicShared();
#include "port/sources/constructs.h"
#include "port/sources/names.h"
#include "port/verify/workshop.h"
#include "syntax/edit.h"

static void replace(GArray *edits, const Tokens *tokens, int first, int last, const char *text) {
  edits_add(edits, token_at(tokens, first)->start, token_at(tokens, last)->end, text);
}

static void insert(GArray *edits, size_t at, const char *text) {
  edits_add(edits, at, at, text);
}

// On one line, without the preprocessor's line markers.
static void append_tokens(GString *out, const Tokens *tokens, int first, int last) {
  for (int i = first; i <= last; i++) {
    Text text = token_text(tokens, i);
    if (token_at(tokens, i)->directive) continue;
    if (token_at(tokens, i)->start != token_at(tokens, i - 1)->end) g_string_append_c(out, ' ');
    g_string_append_len(out, text.start, (gssize)text.size);
  }
}

static void rewrite_launch(GArray *edits, const Tokens *tokens, const Launch *launch) {
  g_autoptr(GString) opening = g_string_new("(emu::configure(");
  append_tokens(opening, tokens, launch->open + 2, launch->close - 1);
  insert(edits, token_at(tokens, launch->callee)->start, g_string_append(opening, "), ")->str);
  for (int i = launch->open; i <= launch->close + 1; i++) {
    if (!token_at(tokens, i)->directive) replace(edits, tokens, i, i, "");
  }
  insert(edits, token_at(tokens, launch->end)->end, ")");
}

static void rewrite_kernel(GArray *edits, const Tokens *tokens, int i, const Kernel *kernel) {
  replace(edits, tokens, i, i, "");
  if (kernel->body < 0) return;
  g_autoptr(GString) opening = g_string_new(" emu::run(\"");
  Text name = token_text(tokens, kernel->name);
  g_string_append_printf(opening, "%.*s\", emu::most_threads(", (int)name.size, name.start);
  if (kernel->bounds >= 0)
    append_tokens(opening, tokens, kernel->bounds + 2, token_skip(tokens, kernel->bounds + 1) - 2);
  insert(edits, token_at(tokens, kernel->body)->end,
         g_string_append(opening, "), [=]() mutable {")->str);
  insert(edits, token_at(tokens, token_skip(tokens, kernel->body) - 1)->start, "});");
}

static void rewrite_shared(GArray *edits, const Tokens *tokens, int i) {
  int start = i;
  while (token_in(tokens, start - 1, "extern volatile __attribute__ __device__") ||
         token_is(tokens, (int)token_at(tokens, start - 1)->partner - 1, "__attribute__"))
    start = MIN(start - 1, (int)token_at(tokens, start - 1)->partner);
  int end = token_find(tokens, i, ";"), external = token_find(tokens, start, "extern ;");
  if (external == end) {
    replace(edits, tokens, i, i, "thread_local");
    return;
  }
  int name = token_find(tokens, i, "[ ;") - 1;
  replace(edits, tokens, external, external, "static");
  replace(edits, tokens, i, i, "");
  insert(edits, token_at(tokens, name)->start, "(&");
  insert(edits, token_at(tokens, name)->end, ")");
  insert(edits, token_at(tokens, end)->start, " = emu::DynamicShared()");
}

static char *ptx_for_emulator(const Tokens *tokens, const Ptx *ptx) {
  if (!ptx->lane) return ptx_as_cpp(tokens, ptx, NULL, NULL);
  return g_strdup_printf("%.*s = emu::%s()", (int)ptx->output.size, ptx->output.start, ptx->lane);
}

static bool is_intrinsic(const Tokens *tokens, int i, NameRow *row) {
  Text name = token_text(tokens, i);
  return (text_starts(name, "__") || text_starts(name, "make_")) && name_find(name, row) &&
         text_starts(row->hip, "portable_");
}

// Whether the line marker at `i` says that the user's own text follows.
static bool enters_own_text(const Tokens *tokens, int i) {
  if (text_mentions(token_text(tokens, i + 2), "emulator/")) return false;
  for (int at = i + 3; token_at(tokens, at)->directive == token_at(tokens, i)->directive; at++) {
    if (token_is(tokens, at, "3")) return false;
  }
  return true;
}

// Marks the user's host functions, outside classes, to be optimized and left without hooks.
static void speed_up_host(GArray *edits, const Tokens *tokens) {
  g_autoptr(GHashTable) on_device = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  bool own = false, device = false, opens_scope = false;
  for (int i = 0, name = -1; i < tokens->count; i++) {
    if (token_at(tokens, i)->directive) {
      if (token_is(tokens, i, "#") && token_at(tokens, i + 1)->kind == TOKEN_NUMBER)
        own = enters_own_text(tokens, i);
      continue;
    }
    device |=
        token_in(tokens, i, "__device__ __global__ constexpr operator = struct class union enum");
    opens_scope |= token_in(tokens, i, "namespace \"C\" \"C++\"");
    if (token_is(tokens, i, "(") && token_is_name(tokens, i - 1) && name < 0 &&
        !text_starts(token_text(tokens, i - 1), "__"))
      name = i - 1;
    bool ends = token_in(tokens, i, "; { }");
    g_autofree char *spelling = ends && own && name >= 0 ? token_dup(tokens, name) : NULL;
    if (spelling && device) g_hash_table_add(on_device, g_strdup(spelling));
    if (spelling && token_is(tokens, i, "{") && !token_is(tokens, name - 1, "::") &&
        !token_is(tokens, name - 1, "~") && !g_hash_table_contains(on_device, spelling)) {
      insert(edits, token_at(tokens, name)->start,
             " __attribute__((optimize(\"O1\"), no_sanitize(\"thread\"), no_sanitize_coverage)) ");
    }
    if (token_is(tokens, i, "(") || (token_is(tokens, i, "{") && (!opens_scope || name >= 0)))
      i = token_skip(tokens, i) - 1;
    if (ends) name = -1, device = opens_scope = false;
  }
}

GString *rewrite_for_emulator(Text preprocessed, const EmulatorBuild *build, char **problem) {
  bool is_hip = build->is_hip;
  g_autoptr(Tokens) tokens = tokens_new(preprocessed);
  g_autoptr(GArray) edits = edits_new();
  if (build->lockstep) speed_up_host(edits, tokens);
  for (int i = 0; i < tokens->count; i++) {
    Launch launch;
    Kernel kernel;
    Ptx ptx;
    NameRow row;
    if (launch_at(tokens, i, &launch)) {
      rewrite_launch(edits, tokens, &launch);
    } else if (kernel_at(tokens, i, &kernel)) {
      rewrite_kernel(edits, tokens, i, &kernel);
    } else if (token_is(tokens, i, "__launch_bounds__")) {
      replace(edits, tokens, i, token_skip(tokens, i + 1) - 1, "");
    } else if (token_is(tokens, i, "__device__")) {
      replace(edits, tokens, i, i, "");
    } else if (token_is(tokens, i, "__shared__")) {
      rewrite_shared(edits, tokens, i);
    } else if (ptx_at(tokens, i, &ptx)) {
      g_autofree char *text = is_hip ? NULL : ptx_for_emulator(tokens, &ptx);
      if (!text) {
        Text code = token_text(tokens, ptx.open + 1);
        *problem = g_strdup_printf("inline PTX %.*s", (int)MIN(code.size, 60), code.start);
        return NULL;
      }
      replace(edits, tokens, i, ptx.end, text);
      i = ptx.end;
    } else if (!is_hip && is_intrinsic(tokens, i, &row)) {
      g_autofree char *text = text_dup(row.hip);
      replace(edits, tokens, i, i, text);
    }
  }
  return edits_apply(edits, preprocessed);
}
