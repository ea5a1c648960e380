// wave-mask and wave-ballot: the masks of warp functions, and the results of votes.
#include "port/scan/body.h"

static bool is_64_bits(const Symbol *symbol) {
  return symbol_declared_with(symbol, "long uint64_t int64_t size_t auto");
}

static bool counts_32_bits(const Body *body, const Node *node) {
  for (const Node *call = node; (call = node_enclosing(call, NODE_CALL));) {
    if (token_in(body->tokens, call->first, "__popc __ffs __clz __brev")) return true;
  }
  return false;
}

// Whether the variable's only use is as the mask of other warp functions.
static bool only_masks(const Body *body, const Symbol *variable) {
  for (int i = variable->name + 1; i <= MIN(variable->scope_end, body->last); i++) {
    if (symbol_at(body->file, i) != variable || token_is(body->tokens, i + 1, "=")) continue;
    if (!warp_function_find(token_text(body->tokens, i - 2))) return false;
  }
  return true;
}

static const char LANE_SET_HINT[] =
    "Keep it in 64 bits and use __popcll and __ffsll, or take this warp's half: "
    "(unsigned)(__ballot(p) >> (__lane_id() & 32)).";

static void check_lane_set(const Body *body, const Node *call) {
  const Node *user = node_user(call);
  while (user && user->kind == NODE_BINARY && node_operator_in(body, user, "& | ^"))
    user = node_user(user);
  bool stored = user && (user->kind == NODE_DECLARATOR || user->kind == NODE_ASSIGNMENT);
  const Symbol *variable = stored ? symbol_at(body->file, user->first) : NULL;
  bool stays_wide = variable || (body->around & USES_WARP_SIZE &&
                                 token_in(body->tokens, call->first - 2, "__popcll __ffsll"));
  if (counts_32_bits(body, call)) {
    report_call(body, call, "wave-ballot", true,
                "a 32-bit count of this result ignores lanes 32 to 63", LANE_SET_HINT);
  } else if (variable && !is_64_bits(variable)) {
    bool certain = symbol_declared_with(variable, BUILT_IN_TYPES) && !only_masks(body, variable);
    report_call(body, call, "wave-ballot", certain,
                "this has a bit for each of 64 lanes on AMD, but is kept in 32 bits",
                LANE_SET_HINT);
  } else if (!body->file->is_hip && (!stays_wide || body->around & COUNTS_IN_32)) {
    report_call(body, call, "wave-ballot", false,
                "this has a bit for each of 64 lanes on AMD, not 32", LANE_SET_HINT);
  }
}

// The variable at token `i`, if it starts as the result of a ballot.
static const Symbol *lane_set_variable(const Body *body, int i) {
  const Symbol *symbol = symbol_at(body->file, i);
  if (!symbol || text_starts(token_text(body->tokens, i), "warp32_")) return NULL;
  for (int at = symbol->first; at <= symbol->last; at++) {
    const WarpFunction *function = warp_function_find(token_text(symbol->file->tokens, at));
    if (function && function->kind == WARP_LANE_SET) return symbol;
  }
  return NULL;
}

// __popc(votes)
static void check_bit_count(const Body *body, const Node *call) {
  if (!token_in(body->tokens, call->first, "__popc __ffs __clz __brev")) return;
  for (int i = call->first + 2; i < call->last; i++) {
    const Symbol *symbol = lane_set_variable(body, i);
    if (!symbol) continue;
    // Where the variable is narrow, that is the cause, and has its own finding.
    report_call(body, call, "wave-ballot", is_64_bits(symbol),
                "this looks at 32 bits of a set of up to 64 lanes", LANE_SET_HINT);
    return;
  }
}

// votes == 0xffffffff, or votes & 0xffffffff
static void check_full_mask(const Body *body, const Node *node) {
  if (!node_operator_in(body, node, "== != & ^")) return;
  for (int side = 0; side < 2; side++) {
    const Node *set = node_child(node, side), *mask = node_child(node, !side);
    if (set->first != set->last || !lane_set_variable(body, set->first)) continue;
    if (!node_equals(body, mask, UINT32_MAX) &&
        !text_in(tokens_text(body->tokens, mask->first, mask->last), "~0u ~0U"))
      continue;
    report_call(body, node, "wave-mask", false,
                "this mask stands for all lanes, but names only 32 of a wavefront's 64",
                LANE_SET_HINT);
  }
}

static void check_mask(const Body *body, const Node *call, const WarpFunction *function) {
  const Node *mask = function->masked ? node_child(node_child(call, -1), 0) : NULL;
  int64_t value;
  if (!mask || (body->file->is_hip && (!node_value(body, mask, &value) || value >> 32))) return;
  if (node_warp_function(body, mask)) return;  // __activemask() widens by itself
  const Symbol *variable = mask->first == mask->last ? symbol_at(body->file, mask->first) : NULL;
  if (is_64_bits(variable) && !node_value(body, mask, &value)) return;
  body_report(body, "wave-mask", SEVERITY_WARNING, mask->first, mask->last,
              "a 32-bit mask cannot name the lanes of a 64-lane wavefront, and HIP rejects it",
              "Call the function without _sync and with a width of 32. Adding ull to the mask is "
              "not a fix.");
}

static void check_call(const Body *body, const Node *call, const WarpFunction *function) {
  bool any_width = body->around & USES_WARP_SIZE && !(body->around & COUNTS_IN_32);
  if (function->kind == WARP_LANE_SET) {
    check_lane_set(body, call);
  } else if (function->kind == WARP_BARRIER) {
    body_report(body, "wave-sync", SEVERITY_NOTE, call->first, call->last,
                "HIP has no __syncwarp before ROCm 7",
                "Use __builtin_amdgcn_wave_barrier() between two fences of wavefront scope.");
  } else if (function->kind == WARP_REDUCE) {
    report_call(body, call, "wave-reduction", false,
                "HIP has no such reduction before ROCm 7, where it spans 64 lanes",
                "Reduce with __shfl_xor at distances 16 to 1, and a width of 32.");
  } else if (function->kind == WARP_VOTE && !any_width &&
             (!body->file->is_hip || body->around & COUNTS_IN_32)) {
    report_call(
        body, call, "wave-ballot", false, "on AMD 64 lanes take part in this vote, not 32",
        "Test this warp's half of the ballot: (unsigned)(__ballot(p) >> (__lane_id() & 32)).");
  }
  check_mask(body, call, function);
}

void check_warp_calls(const Body *body) {
  FOR_NODES(call, body->nodes) {
    const WarpFunction *function = node_warp_function(body, call);
    if (function) {
      check_call(body, call, function);
    } else if (call->kind == NODE_CALL) {
      check_bit_count(body, call);
    } else if (body->around & USES_LANE_SETS) {
      check_full_mask(body, call);
    }
  }
}
