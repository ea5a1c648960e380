// wave-mask, wave-ballot, wave-shuffle and wave-reduction: calls of the warp functions.
#include "port/scan/body.h"

static const char WIDTH_HINT[] =
    "Pass a width of 32 to the shuffle, so that it stays in its half of the wavefront.";

static bool is_shuffle(const WarpFunction *function) {
  return function && function->kind <= WARP_BUTTERFLY;
}

static bool has_fixed_width(const Body *body, const Node *call) {
  const Node *width = warp_argument(body, call, 2);
  return width && !(node_origin(body, width) & FROM_WARP_SIZE);
}

// The variable that a shuffle's distance is, if it changes.
static const Symbol *distance_variable(const Body *body, const Node *call) {
  const Node *distance = warp_argument(body, call, 1);
  for (int i = distance ? distance->first : 0; distance && i <= distance->last; i++) {
    const Symbol *symbol = symbol_at(body->file, i);
    if (symbol && symbol->changes && symbol->file == body->file) return symbol;
  }
  return NULL;
}

static const Node *loop_test(const Body *body, const Node *call, const Symbol *variable) {
  const Node *loop = node_enclosing(call, NODE_FOR) ?: node_enclosing(call, NODE_WHILE);
  FOR_NODES(test, loop) {
    if (node_operator_in(body, test, "< <= !=") && symbol_at(body->file, test->first) == variable)
      return test;
  }
  return NULL;
}

typedef enum { NO_REDUCTION, REDUCTION_OF_32, REDUCTION_OF_ANY } Reduction;

// Sets the tokens that fix the reduction at 32 lanes: its first distance, or its loop's bound.
static Reduction reduction_of(const Body *body, const Node *call, int *first, int *last) {
  const Node *distance = warp_argument(body, call, 1);
  if (!distance || node_warp_function(body, call)->kind == WARP_BROADCAST) return NO_REDUCTION;
  const Symbol *variable = distance_variable(body, call);
  const Node *test = variable ? loop_test(body, call, variable) : NULL,
             *bound = node_child(test, 1);
  if (node_equals(body, distance, 32) ||
      ((node_origin(body, distance) | node_origin(body, bound)) & FROM_WARP_SIZE)) {
    return REDUCTION_OF_ANY;
  }
  *first = variable ? variable->first : distance->first;
  *last = variable ? variable->last : distance->last;
  bool as_exponent = node_operator_in(body, distance, "<<");  // 1 << step
  if (constant_is(body->file, *first, *last, as_exponent && variable ? 4 : 16))
    return REDUCTION_OF_32;
  int64_t limit;
  if (!test || !node_value(body, bound, &limit)) return NO_REDUCTION;
  *first = test->first;
  *last = test->last;
  return (as_exponent ? limit == 4 || limit == 5 : limit >= 16 && limit <= 32) ? REDUCTION_OF_32
                                                                               : NO_REDUCTION;
}

void survey_shuffles(Body *body) {
  FOR_NODES(call, body->nodes) {
    if (!is_shuffle(node_warp_function(body, call)) || has_fixed_width(body, call)) continue;
    int first, last;
    Reduction reduction = reduction_of(body, call, &first, &last);
    body->own |= CROSSES_LANES | (reduction == REDUCTION_OF_32 ? COUNTS_IN_32 : 0) |
                 (reduction == REDUCTION_OF_ANY ? REDUCES_ANY_WIDTH : 0);
  }
}

static void report_call(const Body *body, const Node *call, const char *rule, bool certain,
                        const char *message, const char *hint) {
  Severity severity =
      certain && !node_in_first_warp(body, call) ? SEVERITY_ERROR : SEVERITY_WARNING;
  body_report(body, rule, severity, call->first, call->last, message, hint);
}

static void check_broadcast(const Body *body, const Node *call) {
  const Node *source = warp_argument(body, call, 1);
  bool any_width = body->around & USES_WARP_SIZE, for_32 = body->around & COUNTS_IN_32;
  if (node_equals(body, source, 31)) {
    report_call(body, call, "wave-shuffle", !(body->around & REDUCES_ANY_WIDTH) || !for_32,
                "lane 31 is the last of a warp, but the middle of a 64-lane wavefront",
                "Pass a width of 32 to every shuffle here, or read lane warpSize - 1.");
  } else if (for_32 || (!any_width && !body->file->is_hip)) {
    unsigned origin = node_origin(body, source);
    bool within_32 = !(origin & FROM_THREAD) || origin & FROM_32;
    report_call(
        body, call, "wave-shuffle", for_32 && !any_width && within_32,
        "with no width, lanes 32 to 63 read this value from the other half of the wavefront",
        WIDTH_HINT);
  }
}

static void check_shuffle(const Body *body, const Node *call, const WarpFunction *function) {
  int first, last;
  Reduction reduction = reduction_of(body, call, &first, &last);
  if (function->kind == WARP_BROADCAST) {
    check_broadcast(body, call);
  } else if (reduction == REDUCTION_OF_32) {
    bool handles_64 = body->own & REDUCES_ANY_WIDTH;
    bool mixed = body->around & USES_WARP_SIZE && !(body->around & REDUCES_ANY_WIDTH);
    if (handles_64 && !distance_variable(body, call)) return;
    body_report(body, "wave-reduction",
                mixed && !node_in_first_warp(body, call) ? SEVERITY_ERROR : SEVERITY_WARNING, first,
                last,
                mixed ? "this reduction covers 32 lanes, but the code around it uses warpSize, "
                        "which is 64 on AMD"
                      : "this reduction covers 32 lanes, half of a 64-lane wavefront",
                "Use warpSize here and for each lane index, or 32 in all of them and as each "
                "shuffle's width.");
  } else if (function->kind == WARP_SHIFT && reduction == NO_REDUCTION &&
             !(body->around & USES_WARP_SIZE) && !body->file->is_hip &&
             node_equals(body, warp_argument(body, call, 1), 1)) {
    report_call(body, call, "wave-shuffle", false,
                "with no width, this shuffle passes values between lanes 31 and 32", WIDTH_HINT);
  }
}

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
  if (counts_32_bits(body, call)) {
    report_call(body, call, "wave-ballot", true,
                "a 32-bit count of this result ignores lanes 32 to 63", LANE_SET_HINT);
  } else if (variable && !is_64_bits(variable)) {
    bool certain = symbol_declared_with(variable, BUILT_IN_TYPES) && !only_masks(body, variable);
    report_call(body, call, "wave-ballot", certain,
                "this has a bit for each of 64 lanes on AMD, but is kept in 32 bits",
                LANE_SET_HINT);
  } else if (!body->file->is_hip && (!variable || body->around & COUNTS_IN_32)) {
    report_call(body, call, "wave-ballot", false,
                "this has a bit for each of 64 lanes on AMD, not 32", LANE_SET_HINT);
  }
}

// __popc(votes), where `votes` holds a ballot.
static void check_bit_count(const Body *body, const Node *call) {
  if (!token_in(body->tokens, call->first, "__popc __ffs __clz __brev")) return;
  for (int i = call->first + 2; i < call->last; i++) {
    const Symbol *symbol = symbol_at(body->file, i);
    if (text_starts(token_text(body->tokens, i), "warp32_")) continue;
    for (int at = symbol ? symbol->first : 0; symbol && at <= symbol->last; at++) {
      const WarpFunction *function = warp_function_find(token_text(symbol->file->tokens, at));
      if (!function || function->kind != WARP_LANE_SET) continue;
      // Where the variable is narrow, that is the cause, and has its own finding.
      report_call(body, call, "wave-ballot", is_64_bits(symbol),
                  "this looks at 32 bits of a set of up to 64 lanes", LANE_SET_HINT);
      return;
    }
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
  if (is_shuffle(function)) {
    if (!has_fixed_width(body, call)) check_shuffle(body, call, function);
  } else if (function->kind == WARP_LANE_SET) {
    check_lane_set(body, call);
  } else if (function->kind == WARP_BARRIER) {
    body_report(body, "wave-sync", SEVERITY_NOTE, call->first, call->last,
                "HIP has no __syncwarp before ROCm 7",
                "Use __builtin_amdgcn_wave_barrier() between two fences of wavefront scope.");
  } else if (function->kind == WARP_REDUCE) {
    report_call(body, call, "wave-reduction", false,
                "HIP has no such reduction before ROCm 7, where it spans 64 lanes",
                "Reduce with __shfl_xor at distances 16 to 1, and a width of 32.");
  } else if (!any_width && (!body->file->is_hip || body->around & COUNTS_IN_32)) {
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
    }
  }
}
