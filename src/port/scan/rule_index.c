// wave-index: lane and warp numbers computed from 32, 31 or 5. Those numbers also index bit sets,
// tiles and tables, so one counts only if it is applied to a thread's number, and the code works
// across lanes or says in a name that lanes are meant.
#include "port/scan/body.h"

typedef enum { NOT_AN_INDEX, LANE_INDEX, WARP_INDEX, WARP_COUNT, LANE_BOUND, LANE_STRIDE } Use;

static bool is_named_for_lanes(const Body *body, const Node *node) {
  if (node_origin(body, node_child(node, 1)) & FROM_WARP_NAME) return true;
  const Node *user = node;
  while ((user = node_user(user)) && user->kind == NODE_BINARY) continue;
  if (user && (user->kind == NODE_DECLARATOR || user->kind == NODE_ASSIGNMENT)) {
    return names_lanes(token_text(body->tokens, user->first));
  }
  bool is_whole_body = body->last - body->first < 16;  // int lane_id() { return ...; }
  return is_whole_body && names_lanes(token_text(body->tokens, body->name));
}

// Whether the operand is a lane's or a warp's number already.
static bool is_lane_number(const Body *body, const Node *node) {
  unsigned origin = node_origin(body, node);
  return origin & FROM_THREAD && (origin & (FROM_32 | FROM_WARP_SIZE) ||
                                  names_lanes(token_text(body->tokens, node->first)));
}

static bool guards_warp_code(const Body *body, const Node *test) {
  const Node *branch = node_enclosing(test, NODE_IF);
  if (!branch || !node_child(branch, 1) || test >= node_child(branch, 1)) return false;
  FOR_NODES(call, branch) {
    if (call->kind == NODE_CALL &&
        (node_warp_function(body, call) || names_lanes(token_text(body->tokens, call->first))))
      return true;
  }
  return false;
}

static Use use_of(const Body *body, const Node *node) {
  const Node *left = node_child(node, 0), *right = node_child(node, 1);
  int64_t value;
  if (!node_operator_in(body, node, "% / & >> << * == != < >= +=")) return NOT_AN_INDEX;
  if (!node_value(body, right, &value)) {
    if (!node_operator_in(body, node, "& *") || !node_value(body, left, &value))
      return NOT_AN_INDEX;
    left = right;
  }
  if (value != 32 && value != 31 && value != 5 && value != ~31) return NOT_AN_INDEX;
  unsigned origin = node_origin(body, left);
  bool of_thread =
      origin & FROM_THREAD || (body->is_macro && names_lanes(token_text(body->tokens, body->name)));
  if (node_operator_in(body, node,
                       value == 32    ? "/"
                       : value == 5   ? ">>"
                       : value == ~31 ? "&"
                                      : "")) {
    return of_thread ? WARP_INDEX : origin & FROM_BLOCK_SIZE ? WARP_COUNT : NOT_AN_INDEX;
  }
  if (node_operator_in(body, node, value == 32 ? "%" : value == 31 ? "&" : ""))
    return of_thread ? LANE_INDEX : NOT_AN_INDEX;
  if (node_operator_in(body, node, value == 32 ? "* +=" : value == 5 ? "<<" : "")) {
    return is_lane_number(body, left) && !(origin & FROM_32 && node->kind == NODE_BINARY)
               ? LANE_STRIDE
               : NOT_AN_INDEX;
  }
  if (node_operator_in(body, node, value == 31 ? "== != <" : "") && is_lane_number(body, left))
    return LANE_BOUND;
  bool is_bound = node_operator_in(body, node, value == 32 ? "< >=" : "") && origin & FROM_THREAD;
  return is_bound && guards_warp_code(body, node) ? LANE_BOUND : NOT_AN_INDEX;
}

// bits[i >> 5] and 1 << (i & 31), or table[i % 32].
static bool indexes_data(const Body *body, const Node *node, Use use) {
  const Node *user = node_user(node);
  if (!user || body->around & USES_LANE_SETS) return false;
  if (use == LANE_INDEX && node_operator_in(body, user, "<< >>")) return true;
  if (user->kind != NODE_INDEX ||
      symbol_declared_with(symbol_at(body->file, user->first - 1), "__shared__"))
    return false;
  if (use == LANE_INDEX) return true;
  const Node *statement = node_parent(user);
  while (node_parent(statement) && !token_is(body->tokens, statement->last, ";"))
    statement = node_parent(statement);
  FOR_NODES(shift, statement) {
    if (node_operator_in(body, shift, "<< >>") && node_origin(body, node_child(shift, 1)) & FROM_32)
      return true;
  }
  return false;
}

static Use lane_use_of(const Body *body, const Node *node) {
  Use use = use_of(body, node);
  return use && !is_named_for_lanes(body, node) && indexes_data(body, node, use) ? NOT_AN_INDEX
                                                                                 : use;
}

void survey_indices(Body *body) {
  FOR_NODES(node, body->nodes) {
    Use use = lane_use_of(body, node);
    if (use == LANE_INDEX || use == WARP_INDEX) body->own |= COUNTS_IN_32;
  }
}

static void check_index(const Body *body, const Node *node, Use use) {
  static const char *const what[] = {[LANE_INDEX] = "this lane index",
                                     [WARP_INDEX] = "this warp index",
                                     [WARP_COUNT] = "this count of warps",
                                     [LANE_BOUND] = "this test of the lane",
                                     [LANE_STRIDE] = "this step from warp to warp"};
  bool named = is_named_for_lanes(body, node),
       mixed = body->around & (USES_WARP_SIZE | LAUNCHED_BY_WARP_SIZE);
  bool crosses = body->around & CROSSES_LANES;
  if (!mixed && !crosses && (!named || body->around & IS_PINNED)) return;
  bool certain = mixed && crosses && named && use <= WARP_INDEX &&
                 body->around & REDUCES_ANY_WIDTH && !node_in_first_warp(body, node);
  Severity severity = certain            ? SEVERITY_ERROR
                      : mixed || crosses ? SEVERITY_WARNING
                                         : SEVERITY_NOTE;
  g_autofree char *message =
      g_strconcat(what[use], " assumes 32 lanes",
                  mixed     ? ", but the code around it uses warpSize, which is 64 on AMD"
                  : crosses ? ", but on AMD the shuffles or votes around it span 64"
                            : "; on AMD two such warps share a wavefront",
                  NULL);
  body_report(body, "wave-index", severity, node->first, node->last, message,
              "Compute it from warpSize, or keep 32 everywhere and give each shuffle and vote a "
              "width of 32.");
}

// 1 << lane
static void check_lane_bit(const Body *body, const Node *node) {
  const Node *bits = node_child(node, 0), *lane = node_child(node, 1);
  int64_t value;
  if (!node_operator_in(body, node, "<<") || !node_value(body, bits, &value) ||
      !is_lane_number(body, lane) ||
      text_mentions(tokens_text(body->tokens, bits->first, bits->last), "l")) {
    return;
  }
  body_report(
      body, "wave-mask", SEVERITY_WARNING, node->first, node->last,
      "this 32-bit value has no bit for lanes 32 to 63",
      "Shift 1ull, and use __popcll; or number the lanes within each half of the wavefront.");
}

void check_indices(const Body *body) {
  FOR_NODES(node, body->nodes) {
    Use use = lane_use_of(body, node);
    if (use) check_index(body, node, use);
    if (body->around & USES_LANE_SETS) check_lane_bit(body, node);
  }
}
