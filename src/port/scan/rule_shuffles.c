// wave-shuffle and wave-reduction: shuffles as wide as the wavefront, called directly or through a
// macro or function that passes its own argument on as the distance.
#include "port/scan/body.h"

static const char WIDTH_HINT[] =
    "Pass a width of 32 to the shuffle, so that it stays in its half of the wavefront.";

typedef struct {
  WarpKind kind;
  const Node *call;
  const Node *distance;  // or the lane that is read; may be NULL
} Shuffle;

static bool is_shuffle(const WarpFunction *function) {
  return function && function->kind <= WARP_BUTTERFLY;
}

// The caller's argument for the wrapper's parameter that [first, last] is, or NULL.
static const Node *argument_for(const Body *wrapper, int first, int last, const Node *call) {
  const Tokens *tokens = wrapper->tokens;
  while (first < last && token_is(tokens, first, "(") && token_skip(tokens, first) == last + 1)
    first++, last--;
  int index = 0, end = token_skip(tokens, wrapper->name + 1);
  for (int i = wrapper->name + 2; first == last && i < end; i = token_skip(tokens, i)) {
    if (text_equal(token_text(tokens, i), token_text(tokens, first)))
      return node_child(node_child(call, -1), index);
    index += token_is(tokens, i, ",");
  }
  return NULL;
}

static bool read_wrapped_shuffle(const Body *body, const Body *wrapper, Shuffle *shuffle) {
  const Tokens *tokens = wrapper->tokens;
  for (int i = wrapper->first; i <= wrapper->last; i++) {
    const WarpFunction *function = warp_function_find(token_text(tokens, i));
    if (!is_shuffle(function) || !token_is(tokens, i + 1, "(")) continue;
    int before = token_find(tokens, i + 2, ","), close = token_skip(tokens, i + 1) - 1;
    if (function->masked) before = token_find(tokens, before + 1, ",");
    int after = token_find(tokens, before + 1, ",");
    const Node *width = argument_for(wrapper, after + 1, close - 1, shuffle->call);
    unsigned origin =
        width ? node_origin(body, width) : origin_of(wrapper->file, after + 1, close - 1);
    shuffle->kind = function->kind;
    shuffle->distance = argument_for(wrapper, before + 1, after - 1, shuffle->call);
    return shuffle->distance && (after == close || origin & FROM_WARP_SIZE);
  }
  return false;
}

// False for other nodes, and for a shuffle of a fixed width.
static bool read_shuffle(const Body *body, const Node *call, Shuffle *shuffle) {
  enum { LONGEST_WRAPPER = 64 };  // tokens
  if (call->kind != NODE_CALL) return false;
  const WarpFunction *function = node_warp_function(body, call);
  shuffle->call = call;
  if (function) {
    const Node *width = warp_argument(body, call, 2);
    *shuffle = (Shuffle){function->kind, call, warp_argument(body, call, 1)};
    return is_shuffle(function) && (!width || node_origin(body, width) & FROM_WARP_SIZE);
  }
  const Body *wrapper = body_callee(body, call->first);
  return wrapper && wrapper->last - wrapper->first < LONGEST_WRAPPER &&
         read_wrapped_shuffle(body, wrapper, shuffle);
}

// The variable that a shuffle's distance is, if it changes.
static const Symbol *distance_variable(const Body *body, const Node *distance) {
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
static Reduction reduction_of(const Body *body, const Shuffle *shuffle, int *first, int *last) {
  const Node *distance = shuffle->distance;
  if (!distance || shuffle->kind == WARP_BROADCAST) return NO_REDUCTION;
  const Symbol *variable = distance_variable(body, distance);
  const Node *test = variable ? loop_test(body, shuffle->call, variable) : NULL,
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
    Shuffle shuffle;
    if (!read_shuffle(body, call, &shuffle)) continue;
    int first, last;
    Reduction reduction = reduction_of(body, &shuffle, &first, &last);
    body->own |= CROSSES_LANES | (reduction == REDUCTION_OF_32 ? COUNTS_IN_32 : 0) |
                 (reduction == REDUCTION_OF_ANY ? REDUCES_ANY_WIDTH : 0);
  }
}

static void check_broadcast(const Body *body, const Node *call, const Node *source) {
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

static void check_shuffle(const Body *body, const Shuffle *shuffle) {
  const Node *call = shuffle->call;
  int first, last;
  Reduction reduction = reduction_of(body, shuffle, &first, &last);
  if (shuffle->kind == WARP_BROADCAST) {
    check_broadcast(body, call, shuffle->distance);
  } else if (reduction == REDUCTION_OF_32) {
    bool handles_64 = body->own & REDUCES_ANY_WIDTH;
    bool mixed = body->around & USES_WARP_SIZE && !(body->around & REDUCES_ANY_WIDTH);
    if (handles_64 && !distance_variable(body, shuffle->distance)) return;
    body_report(body, "wave-reduction",
                mixed && !node_in_first_warp(body, call) ? SEVERITY_ERROR : SEVERITY_WARNING, first,
                last,
                mixed ? "this reduction covers 32 lanes, but the code around it uses warpSize, "
                        "which is 64 on AMD"
                      : "this reduction covers 32 lanes, half of a 64-lane wavefront",
                "Use warpSize here and for each lane index, or 32 in all of them and as each "
                "shuffle's width.");
  } else if (shuffle->kind == WARP_SHIFT && reduction == NO_REDUCTION &&
             !(body->around & USES_WARP_SIZE) && !body->file->is_hip &&
             node_equals(body, shuffle->distance, 1)) {
    report_call(body, call, "wave-shuffle", false,
                "with no width, this shuffle passes values between lanes 31 and 32", WIDTH_HINT);
  }
}

void check_shuffles(const Body *body) {
  FOR_NODES(call, body->nodes) {
    Shuffle shuffle;
    if (read_shuffle(body, call, &shuffle)) check_shuffle(body, &shuffle);
  }
}
