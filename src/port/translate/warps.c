// The mechanical wavefront fix. Code that is right on 32 lanes stays right if its warps stay 32
// lanes wide, so each warp function is confined to its half of the wavefront, and warpSize is 32.
// Lane arithmetic, masks, loops and array sizes then need no change at all.
#include "port/sources/branches.h"
#include "port/sources/constructs.h"
#include "port/sources/names.h"
#include "port/sources/symbols.h"
#include "port/translate/translate.h"

static void pin(Translator *translator, int first, int last, const char *text,
                const char *confidence) {
  translator_replace(translator, first, last, text, confidence, "wavefront");
  translator->file->uses_warp32 = true;
}

static int pin_function(Translator *translator, int i, const WarpFunction *function) {
  bool needs_mask = !function->masked && !token_is(translator->tokens, i, "__activemask");
  if (!needs_mask) {
    pin(translator, i, i, function->pinned, "high");
    return i;
  }
  if (!token_is(translator->tokens, i + 1, "(")) return -1;
  g_autofree char *call = g_strconcat(function->pinned, "(~0u, ", NULL);
  pin(translator, i, i + 1, call, "high");
  return i + 1;
}

static int rename_function(Translator *translator, int i, const WarpFunction *function) {
  const Tokens *tokens = translator->tokens;
  if (!token_is(tokens, i + 1, "(") || !function->native) return -1;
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

static int pin_warp_size(Translator *translator, int i) {
  if (symbol_at(translator->file, i) || token_is(translator->tokens, i - 1, "::")) return -1;
  pin(translator, i, i, "warp32_size", "high");
  return i;
}

// properties.warpSize, or properties[device].warpSize
static int pin_property(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  int dot = token_is(tokens, i + 1, "[") ? token_skip(tokens, i + 1) : i + 1;
  if (!token_is(tokens, dot + 1, "warpSize") || !token_is_member(tokens, dot + 1) ||
      token_is_member(tokens, i) || token_is(tokens, dot + 2, "=") ||
      is_printed(tokens, i, dot + 1)) {
    return -1;
  }
  const Symbol *owner = symbol_at(translator->file, i);
  if (owner && !symbol_declared_with(owner, "cudaDeviceProp hipDeviceProp_t auto")) return -1;
  pin(translator, i, dot + 1, "warp32_size", "medium");
  return dot + 1;
}

static int pin_attribute(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  int attribute = token_find(tokens, i + 2, ",") + 1;
  if (!token_in(tokens, attribute,
                "cudaDevAttrWarpSize hipDeviceAttributeWarpSize CU_DEVICE_ATTRIBUTE_WARP_SIZE")) {
    return -1;
  }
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

// The warp size of the user's own that is 64 here, and 32 for another platform; or NULL.
static const Symbol *wide_definition_at(const PortFile *file, int i) {
  const Symbol *size = names_warp_size(token_text(file->tokens, i)) ? symbol_at(file, i) : NULL;
  bool defined_here = size && size->file == file && size->name == i;
  return defined_here && size->is_warp_size && token_is(file->tokens, size->first, "64") ? size
                                                                                         : NULL;
}

static bool pin_own_warp_size(Translator *translator, int i) {
  const Symbol *size = wide_definition_at(translator->file, i);
  if (size) translator_replace(translator, size->first, size->last, "32", "medium", "wavefront");
  return size;
}

int translate_warp_construct(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  if (translator->pins_warps && pin_own_warp_size(translator, i)) return -1;
  if (token_opens_directive(tokens, i - 2, "define undef ifdef ifndef")) return -1;
  const WarpFunction *function = warp_function_find(token_text(tokens, i));
  if (function && translator->pins_warps) return pin_function(translator, i, function);
  if (function) return translator->file->is_hip ? -1 : rename_function(translator, i, function);
  if (!translator->pins_warps) return -1;

  Ptx ptx;
  if (ptx_at(tokens, i, &ptx)) return ptx.lane ? pin_lane_register(translator, i, &ptx) : -1;
  if (token_is(tokens, i, "warpSize"))
    return token_is_member(tokens, i) ? -1 : pin_warp_size(translator, i);
  if (token_in(tokens, i, "cudaDeviceGetAttribute cuDeviceGetAttribute hipDeviceGetAttribute")) {
    return pin_attribute(translator, i);
  }
  int last = token_is(tokens, i + 1, ".") ? pin_tile_member(translator, i) : -1;
  return last >= 0 ? last : pin_property(translator, i);
}

static bool defines_wide_waves(const PortFile *file) {
  for (int i = 0; i < file->tokens->count; i++) {
    if (!token_is(file->tokens, i, "64")) continue;
    Text name = token_text(file->tokens, i - 1 - token_is(file->tokens, i - 1, "="));
    if (names_warp_size(name)) return true;
  }
  return false;
}

static bool has_warp_code_for_amd(const PortFile *file) {
  g_autofree Branch *branches = branches_of_tokens(file->tokens);
  for (int i = 0; i < file->tokens->count; i++) {
    if (branches[i] != BRANCH_ONLY_AMD || file->is_hip) continue;
    if (warp_function_find(token_text(file->tokens, i))) return true;
  }
  return false;
}

bool file_only_defines_wide_waves(const PortFile *file) {
  if (file->is_header || file_mentions(file, "__AMDGCN_WAVEFRONT_SIZE")) return false;
  g_autofree Branch *branches = branches_of_tokens(file->tokens);
  int value = -1;
  for (int i = 0; i < file->tokens->count; i++) {
    const Symbol *size = wide_definition_at(file, i);
    if (size) value = size->first;
    bool is_wide_code =
        branches[i] == BRANCH_ONLY_AMD && (warp_function_find(token_text(file->tokens, i)) ||
                                           (i != value && token_is(file->tokens, i, "64")));
    if (is_wide_code) return false;
  }
  return value >= 0;
}

bool file_knows_wide_waves(const PortFile *file) {
  if (has_warp_code_for_amd(file)) return true;
  if (file_mentions(file, "__AMDGCN_WAVEFRONT_SIZE") || defines_wide_waves(file)) return true;
  FOR_EACH(PortFile, included, file->includes) {
    if (defines_wide_waves(included)) return true;
  }
  return false;
}
