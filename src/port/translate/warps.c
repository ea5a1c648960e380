// The mechanical wavefront fix. Code that is right on 32 lanes stays right if its warps stay 32
// lanes wide, so each warp function is confined to its half of the wavefront, and warpSize is 32.
// Lane arithmetic, masks, loops and array sizes then need no change at all.
#include "port/sources/branches.h"
#include "port/sources/constructs.h"
#include "port/sources/names.h"
#include "port/sources/symbols.h"
#include "port/translate/translate.h"

enum { LONGEST_FUNCTION = 20000, LONGEST_STATEMENT = 64 };  // in tokens

static const char ATTRIBUTE_CALLS[] =
    "cudaDeviceGetAttribute cuDeviceGetAttribute hipDeviceGetAttribute";
static const char WIDTH_ATTRIBUTES[] =
    "cudaDevAttrWarpSize hipDeviceAttributeWarpSize CU_DEVICE_ATTRIBUTE_WARP_SIZE";

static void pin(Translator *translator, int first, int last, const char *text,
                const char *confidence) {
  translator_replace(translator, first, last, text, confidence, "wavefront");
  translator_needs(translator, "gpuguard_warp32.h");
}

// A program's own overload: its first parameter has a type and a name.
static bool is_declared(const Tokens *tokens, int name) {
  int end = token_find(tokens, name + 2, ",");
  return token_is(tokens, token_skip(tokens, name + 1), "{") ||
         (end >= name + 4 && token_is_name(tokens, name + 2) && token_is_name(tokens, end - 1) &&
          token_is_name(tokens, name - 1) && !token_in(tokens, name - 1, "return else") &&
          !token_at(tokens, name)->directive &&
          token_is(tokens, token_skip(tokens, name + 1), ";"));
}

static void warn_out_of_sight(Translator *translator, int i) {
  translator_warn(translator, "wave-size", i, i,
                  "a macro makes this into a warp function, which then spans 64 lanes on AMD "
                  "while the ported warps keep to 32",
                  "Write the call out, or have the macro call the function of gpuguard_warp32.h.");
}

// __shfl_##kind, and __##vote where the file has the rest of such a name.
static bool pastes_warp_function(const Tokens *tokens, int i) {
  Text start = token_text(tokens, i);
  if (!text_starts(start, "__") || !token_is_pasted(tokens, i)) return false;
  if (start.size > 2)
    return text_starts(start, "__shfl") ||
           text_in(start, "__reduce_ __match_ __ballot __any __all");
  for (int at = 0; at < tokens->count; at++) {
    if (!token_is_member(tokens, at) &&
        token_in(tokens, at, "ballot any all shfl shfl_up shfl_down shfl_xor"))
      return true;
  }
  return false;
}

static int pin_function(Translator *translator, int i, const WarpFunction *function) {
  bool needs_mask = !function->masked && !token_is(translator->tokens, i, "__activemask");
  if (!needs_mask) {
    pin(translator, i, i, function->pinned, "high");
    return i;
  }
  if (!token_is(translator->tokens, i + 1, "(")) {
    if (token_in(translator->tokens, i + 1, ", )") ||
        token_opens_directive(translator->tokens, i - 3, "define"))
      warn_out_of_sight(translator, i);
    return -1;
  }
  const char *mask = is_declared(translator->tokens, i) ? "(unsigned, " : "(~0u, ";
  g_autofree char *call = g_strconcat(function->pinned, mask, NULL);
  pin(translator, i, i + 1, call, "high");
  return i + 1;
}

static int rename_function(Translator *translator, int i, const WarpFunction *function) {
  const Tokens *tokens = translator->tokens;
  if (!token_is(tokens, i + 1, "(")) return -1;
  if (!function->native) {
    translator_lacks(translator, i, function->cuda,
                     "Build it from shuffles and votes, for 64 lanes.");
    return -1;
  }
  bool wants_active = token_is(tokens, i, "__activemask");
  if (!function->masked && !wants_active) return -1;
  int end = token_find(tokens, i + 2, ",");
  int last = token_is(tokens, end, ",") ? end : end - 1;
  g_autofree char *call =
      wants_active ? g_strdup("__ballot(1") : g_strconcat(function->native, "(", NULL);
  translator_replace(translator, i, last, call, "low", "name-table");
  return last;
}

// printf("%d", properties.warpSize) asks about the hardware, not about the algorithm.
static bool is_printed(const Tokens *tokens, int first, int last) {
  if (token_is(tokens, first - 1, "<<") && token_in(tokens, last + 1, "<< ;")) {
    return token_at(tokens, first - 2)->kind == TOKEN_STRING || token_is(tokens, first - 2, "cout");
  }
  if (!token_is(tokens, first - 1, ",") || !token_in(tokens, last + 1, ", )")) return false;
  int open = (int)token_at(tokens, token_find(tokens, last + 1, ""))->partner;
  return text_mentions(token_text(tokens, open - 1), "printf");
}

static void warn_unpinned(Translator *translator, int i) {
  translator_warn(
      translator, "wave-size", i, i,
      "this may be the hardware's width, which is 64 on AMD while the ported warps keep to 32",
      "Write warp32_size if it counts the lanes of a warp.");
}

// The } of the class that declares the member, or -1 for any other symbol.
static int class_end(const Symbol *symbol) {
  const Tokens *tokens = symbol->file->tokens;
  if (symbol->kind != SYMBOL_VARIABLE || symbol->scope_end != INT_MAX) return -1;
  int end = token_find(tokens, symbol->name, "");
  bool ends_class = token_is(tokens, end + 1, ";") || token_is(tokens, end + 2, ";");
  return token_is(tokens, end, "}") && ends_class ? end : -1;
}

// A member of that name hides the built-in only inside its class.
static bool means_member(Translator *translator, int i, const Symbol *member) {
  const Tokens *tokens = member->file->tokens;
  int end = class_end(member), start = (int)token_at(tokens, end)->partner;
  if (member->file == translator->file && start < i && i < end) return true;
  int head = i;  // of the function around the use
  while (head > 0 && i - head < LONGEST_FUNCTION &&
         !token_in(translator->tokens, head, "__global__ __device__ __host__"))
    head--;
  bool is_free =
      token_is(translator->tokens, head, "__global__") ||
      (token_is(translator->tokens, head, "__device__") &&
       !token_is(translator->tokens, token_find(translator->tokens, head, "(") - 2, "::"));
  return !is_free;
}

static int pin_warp_size(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  const Symbol *own = symbol_at(translator->file, i);
  bool is_global = token_is(tokens, i - 1, "::");
  if (is_global && (token_is(tokens, i - 2, ">") ||
                    (token_is_name(tokens, i - 2) && !token_is(tokens, i - 2, "return"))))
    return -1;
  if (own && !is_global && (class_end(own) < 0 || means_member(translator, i, own))) return -1;
  pin(translator, i - is_global, i, "warp32_size", "high");
  return i;
}

// The first token of a.b[1]->c() in a.b[1]->c().member, or -1.
static int owner_start(const Tokens *tokens, int member) {
  for (int i = member - 2;; i -= 2) {
    while (token_in(tokens, i, ") ]") && (int)token_at(tokens, i)->partner < i) {
      int open = (int)token_at(tokens, i)->partner;
      bool follows_operand =
          token_in(tokens, open - 1, "]") ||
          (token_is_name(tokens, open - 1) && !token_is(tokens, open - 1, "return"));
      if (!follows_operand) return token_in(tokens, open - 1, "> )") ? -1 : open;
      i = open - 1;
    }
    if (!token_is_name(tokens, i)) return -1;
    if (!token_in(tokens, i - 1, ". -> ::")) return i;
  }
}

// properties.warpSize, however the properties are reached
static int pin_property(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  int first = owner_start(tokens, i), name = i - 2;
  if (token_is(tokens, i + 1, "=") || (first >= 0 && is_printed(tokens, first, i))) return -1;
  if (token_is(tokens, name, "]")) name = (int)token_at(tokens, name)->partner - 1;
  const Symbol *field = symbol_named(translator->file, token_text(tokens, i), INT_MAX);
  const Symbol *owner = symbol_named(translator->file, token_text(tokens, name), name);
  // A field of the program's own holds what was put there, which is pinned where it is read.
  if (field && !symbol_declared_with(owner, "cudaDeviceProp hipDeviceProp_t")) {
    if (symbol_declared_with(owner, "auto") || token_is(tokens, name, ")"))
      warn_unpinned(translator, i);
    return -1;
  }
  if (first < 0 || token_is(tokens, first - 1, "&") > token_is_name(tokens, first - 2)) {
    warn_unpinned(translator, i);
    return -1;
  }
  pin(translator, first, i, "warp32_size", "medium");
  return i;
}

static int pin_outside_width(Translator *translator, int i) {
  OutsideWidth width;
  if (translator->branches[i] == BRANCH_ONLY_AMD ||
      !outside_width_at(&translator->widths, i, &width))
    return -1;
  if (*width.addition) {
    size_t at = token_at(translator->tokens, width.closing)->start + width.closing_offset;
    translator_insert(translator, at, width.addition, "wavefront");
  }
  if (!width.replacement) return -1;
  pin(translator, width.first, width.last, width.replacement, "high");
  return width.last;
}

// Since ROCm 7, warpSize is known only when the kernel runs.
static void check_constant_use(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  if (token_is_member(tokens, i) || symbol_at(translator->file, i)) return;
  bool needs_constant = token_in(tokens, i - 1, "< ,") && token_is(tokens, i + 1, ">");
  for (int at = i; at > MAX(i - LONGEST_STATEMENT, -1) && !token_in(tokens, at, "; { }"); at--)
    needs_constant |=
        token_in(tokens, at, "constexpr __shared__ static_assert __launch_bounds__") &&
        !token_is(tokens, token_find(tokens, at, "{ ;"), "{");
  if (needs_constant)
    translator_warn(translator, "port-unsupported", i, i,
                    "since ROCm 7, warpSize is not a constant expression",
                    "Define a constant of your own, for each architecture that you build for.");
}

static int pin_attribute(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  int attribute = token_find(tokens, i + 2, ",") + 1;
  if (!token_in(tokens, attribute, WIDTH_ATTRIBUTES)) return -1;
  pin(translator, i, i, "warp32_get_attribute", "medium");
  return i;
}

static int pin_lane_register(Translator *translator, int i, const Ptx *ptx) {
  g_autofree char *text =
      g_strdup_printf("%.*s = warp32_%s()", (int)ptx->output.size, ptx->output.start, ptx->lane);
  pin(translator, i, ptx->end, text, "high");
  return ptx->end;
}

static bool is_tile(const PortFile *file, int i) {
  const Symbol *symbol = symbol_at(file, i);
  if (!symbol) return file_mentions(file, "thread_block_tile");  // a parameter such as tile<32> t
  const Tokens *tokens = symbol->file->tokens;
  for (int at = symbol->first; at <= symbol->last; at++) {
    if (token_is(tokens, at, "tiled_partition")) return true;
  }
  return symbol_declared_with(symbol, "thread_block_tile");
}

static int pin_tile_member(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  if (!token_in(tokens, i + 2, "ballot any all match_any meta_group_rank meta_group_size") ||
      !token_is(tokens, i + 3, "(") || token_is_member(tokens, i) ||
      !is_tile(translator->file, i)) {
    return -1;
  }
  g_autofree char *name = token_dup(tokens, i), *text = g_strdup_printf("warp32_tile(%s)", name);
  pin(translator, i, i, text, "medium");
  return i;
}

static bool pin_own_warp_size(Translator *translator, int i) {
  const Symbol *size = wide_definition_at(translator->file, i);
  if (size) translator_replace(translator, size->first, size->last, "32", "medium", "wavefront");
  return size;
}

int translate_warp_construct(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  if (translator->file->is_pinned && pin_own_warp_size(translator, i)) return -1;
  if (token_opens_directive(tokens, i - 2, "define undef ifdef ifndef")) return -1;
  if (translator->file->is_pinned && pastes_warp_function(tokens, i)) {
    warn_out_of_sight(translator, i);
    return -1;
  }
  const WarpFunction *function = warp_function_find(token_text(tokens, i));
  if (function && translator->file->is_pinned) return pin_function(translator, i, function);
  if (function) return translator->file->is_hip ? -1 : rename_function(translator, i, function);
  if (!translator->file->is_pinned) {
    if (token_is(tokens, i, "warpSize")) check_constant_use(translator, i);
    return -1;
  }

  Ptx ptx;
  if (ptx_at(tokens, i, &ptx)) return ptx.lane ? pin_lane_register(translator, i, &ptx) : -1;
  if (token_is(tokens, i, "warpSize"))
    return token_is_member(tokens, i) ? pin_property(translator, i) : pin_warp_size(translator, i);
  if (token_in(tokens, i, WIDTH_ATTRIBUTES)) {
    int open = (int)token_at(tokens, token_find(tokens, i, ""))->partner;
    if (!token_in(tokens, open - 1, ATTRIBUTE_CALLS)) warn_unpinned(translator, i);
  }
  if (token_in(tokens, i, ATTRIBUTE_CALLS)) {
    return pin_attribute(translator, i);
  }
  int last = token_is(tokens, i + 1, ".") ? pin_tile_member(translator, i) : -1;
  return last >= 0 ? last : pin_outside_width(translator, i);
}
