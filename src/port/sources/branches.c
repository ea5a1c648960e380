#include "port/sources/branches.h"

static const char AMD_MACROS[] =
    "__HIP_PLATFORM_AMD__ __HIP_PLATFORM_HCC__ __HIPCC__ __HIP__ USE_ROCM";

// Reads `#if 0`, a test of one of AMD's macros, its negation, or that test with || and others.
static Branch read_condition(const Tokens *tokens, int hash) {
  uint32_t directive = token_at(tokens, hash)->directive;
  bool negated = token_is(tokens, hash + 1, "ifndef"), of_amd = false, has_others = false;
  if (token_is(tokens, hash + 2, "0") && token_at(tokens, hash + 3)->directive != directive)
    return BRANCH_NOT_AMD;
  for (int i = hash + 2; token_at(tokens, i)->directive == directive; i++) {
    if (token_in(tokens, i, AMD_MACROS)) {
      of_amd = true;
    } else if (i == hash + 2 && token_is(tokens, i, "!")) {
      negated = true;
    } else if (!token_in(tokens, i, "defined ( )")) {
      if (!token_is_name(tokens, i) && !token_is(tokens, i, "||")) return BRANCH_ANY;
      has_others = true;
    }
  }
  if (!of_amd || (negated && has_others)) return BRANCH_ANY;
  return negated ? BRANCH_NOT_AMD : BRANCH_ONLY_AMD;
}

typedef struct {
  Branch around, own, else_branch;
  bool taken;  // by AMD, in this branch or an earlier one
} Level;

static void enter_branch(Level *level, const Tokens *tokens, int hash) {
  if (level->taken) {
    level->own = BRANCH_NOT_AMD;
  } else if (!token_is(tokens, hash + 1, "else")) {
    level->own = read_condition(tokens, hash);
  } else {
    level->own = level->else_branch;
  }
  bool of_platform = !token_is(tokens, hash + 2, "0");
  level->else_branch = level->own == BRANCH_NOT_AMD && of_platform ? BRANCH_ONLY_AMD : BRANCH_ANY;
  level->taken |= level->own == BRANCH_ONLY_AMD;
}

Branch *branches_of_tokens(const Tokens *tokens) {
  Branch *branches = g_new(Branch, tokens->count), now = BRANCH_ANY;
  g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(Level));
  for (int i = 0; i < tokens->count; branches[i++] = now) {
    if (!tokens->items[i].directive) continue;
    if (token_opens_directive(tokens, i, "if ifdef ifndef"))
      g_array_append_vals(open, &(Level){.around = now}, 1);
    if (!open->len) continue;
    Level *level = &g_array_index(open, Level, open->len - 1);
    if (token_opens_directive(tokens, i, "if ifdef ifndef elif else")) {
      enter_branch(level, tokens, i);
      now = MAX(level->around, level->own);
    } else if (token_opens_directive(tokens, i, "endif")) {
      now = level->around;
      g_array_set_size(open, open->len - 1);
    }
  }
  return branches;
}
