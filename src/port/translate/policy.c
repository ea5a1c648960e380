// Which files keep their warps at 32 lanes, and what follows where the files of a program differ.
#include <string.h>

#include "port/sources/names.h"
#include "port/sources/symbols.h"
#include "port/translate/translate.h"

const Symbol *wide_definition_at(const PortFile *file, int i) {
  const Symbol *size = names_warp_size(token_text(file->tokens, i)) ? symbol_at(file, i) : NULL;
  bool defined_here = size && size->file == file && size->name == i;
  return defined_here && size->is_warp_size && token_is(file->tokens, size->first, "64") ? size
                                                                                         : NULL;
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

static bool file_only_defines_wide_waves(const PortFile *file) {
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

static bool file_knows_wide_waves(const PortFile *file) {
  if (has_warp_code_for_amd(file)) return true;
  if (file_mentions(file, "__AMDGCN_WAVEFRONT_SIZE") || defines_wide_waves(file)) return true;
  FOR_EACH(PortFile, included, file->includes) {
    if (defines_wide_waves(included)) return true;
  }
  return false;
}

// HIP code is left alone, unless it is certain to assume 32 lanes. So is code with a warp size of
// its own for AMD, unless it mixes that with 32.
bool should_pin(const PortFile *file) {
  if (support_file(strrchr(file->path, '/') + 1)) return false;
  bool certain = false, mixed = false;
  FOR_EACH(Risk, risk, file->risks) {
    if (!risk->fixable || risk->at_any_width) continue;
    certain |= risk->finding.severity == SEVERITY_ERROR;
    mixed |= risk->finding.severity == SEVERITY_WARNING &&
             text_in(text_of(risk->finding.rule),
                     "wave-index wave-block wave-shared wave-shuffle wave-reduction");
  }
  if (file_knows_wide_waves(file)) return (certain || mixed) && file_only_defines_wide_waves(file);
  return !file->is_hip || certain;
}

// A butterfly stays among the lanes that its caller counts, and so does a shuffle with a width.
static bool spans_wavefront(const Tokens *tokens, int i) {
  const WarpFunction *function = warp_function_find(token_text(tokens, i));
  if (!function || function->kind == WARP_BUTTERFLY || function->kind == WARP_BARRIER) return false;
  int commas = 0;
  for (int at = token_find(tokens, i + 2, ","); token_is(tokens, at, ","); commas++)
    at = token_find(tokens, at + 1, ",");
  return function->kind > WARP_BUTTERFLY || commas < 2 + function->masked;
}

static bool works_at_full_width(const PortFile *file) {
  if (file->is_pinned || support_file(strrchr(file->path, '/') + 1)) return false;
  g_autofree Branch *branches = branches_of_tokens(file->tokens);
  for (int i = 0; i < file->tokens->count; i++) {
    if (branches[i] != BRANCH_NOT_AMD &&
        (spans_wavefront(file->tokens, i) || token_is(file->tokens, i, "warpSize")))
      return true;
  }
  return defines_wide_waves(file);
}

static void report_mixed(PortFile *file, const PortFile *wide) {
  int at = -1;
  for (unsigned i = file->changes->len; i-- > 0;) {
    const Change *change = &g_array_index(file->changes, Change, i);
    if (g_str_equal(change->source, "wavefront")) at = token_from(file->tokens, change->start);
  }
  FOR_EACH(Risk, risk, file->risks) {
    if (at < 0 && risk->fixable && !risk->at_any_width) at = risk->token;
  }
  if (at < 0) return;
  g_autofree char *message = g_strdup_printf(
      "warps keep to 32 lanes here, but %s, which is compiled with it, works on 64", wide->name);
  file_report(file, "wave-size", SEVERITY_WARNING, at, at, false, message,
              "Check that no lane number, width or vote passes between the two, or give both one "
              "width.");
}

void report_mixed_widths(Sources *sources) {
  g_autoptr(GHashTable) wide = g_hash_table_new(NULL, NULL);
  g_autoptr(GHashTable) reported = g_hash_table_new(NULL, NULL);
  FOR_EACH(PortFile, file, sources->files) {
    if (works_at_full_width(file)) g_hash_table_add(wide, file);
  }
  FOR_EACH(PortFile, unit, sources->files) {
    const PortFile *cause = g_hash_table_contains(wide, unit) ? unit : NULL;
    FOR_EACH(PortFile, part, unit->includes) {
      if (!cause && g_hash_table_contains(wide, part)) cause = part;
    }
    for (unsigned i = 0; cause && i <= unit->includes->len; i++) {
      PortFile *part = i ? unit->includes->pdata[i - 1] : unit;
      if (part->is_pinned && g_hash_table_add(reported, part)) report_mixed(part, cause);
    }
  }
}
