// Reading `made.step().to(device)`, and merging the move into the call that made the tensor.
#include <string.h>

#include "fix/rewrite.h"

enum { MOST_STEPS = 8 };

static bool has_plain_non_blocking(const Module *module, const MethodCall *call) {
  TSNode value = method_call_keyword(module, call, "non_blocking");
  return ts_node_is_null(value) || node_text_in(module, value, TEXTS("True", "False"));
}

static bool read_to(const Module *module, Move *move) {
  const MethodCall *to = &move->outer;
  move->device = method_call_keyword(module, to, "device");
  move->dtype = method_call_keyword(module, to, "dtype");
  if (to->has_star || to->positional_count > 2 ||
      !method_call_has_only(module, to, TEXTS("device", "dtype", "non_blocking"))) {
    return false;
  }
  if (to->positional_count > 0) {
    move->device = to->positional[0];
    if (!is_device(module, move->device)) return false;
  }
  if (to->positional_count > 1) move->dtype = to->positional[1];
  if (ts_node_is_null(move->device) || is_host_device(module, move->device)) return false;
  // Merging puts the dtype before the device, and both before the steps.
  if (!ts_node_is_null(move->dtype) && (move->has_steps || !is_plain(move->dtype))) return false;
  return is_plain(move->device) || (!move->has_steps && ts_node_is_null(move->dtype));
}

// The steps leave out `expand`, whose result a move would have made dense.
static bool read_made(const Module *module, Move *move) {
  TSNode node = move->outer.receiver;
  bool is_settled = false;
  for (int steps = 0; steps <= MOST_STEPS && method_call_read(node, &move->made); steps++) {
    const MethodCall *step = &move->made;
    bool is_view = node_text_in(module, step->method, TEXTS("unsqueeze", "view", "reshape"));
    bool is_copy = node_text_in(module, step->method, TEXTS("repeat"));
    bool is_cast = node_text_in(
        module, step->method, TEXTS("float", "double", "half", "bfloat16", "long", "int", "bool"));
    if (!is_view && !is_copy && !is_cast) return !ts_node_is_null(step->last_argument);
    if (step->keyword_count || !is_plain(step->arguments)) return false;
    // A cast to the dtype that it has gives the tensor itself, so it settles nothing.
    move->ends_in_view |= is_view && !is_settled;
    is_settled |= !is_cast;
    move->has_steps = true;
    node = step->receiver;
  }
  return false;
}

bool move_read(const Module *module, TSNode node, Move *move) {
  *move = (Move){.whole = node};
  const MethodCall *outer = &move->outer;
  if (!method_call_read(node, &move->outer) ||
      !node_text_in(module, outer->method, TEXTS("to", "cuda")) ||
      !has_plain_non_blocking(module, outer) || !read_made(module, move)) {
    return false;
  }
  size_t start = ts_node_end_byte(outer->receiver);
  bool loses_comment = memchr(module->source->text + start, '#', ts_node_end_byte(node) - start);
  if (loses_comment) return false;
  if (node_text_in(module, outer->method, TEXTS("to"))) return read_to(module, move);
  return !outer->positional_count && method_call_has_only(module, outer, TEXTS("non_blocking"));
}

void move_merge(const Module *module, const Move *move, GArray *edits) {
  if (!ts_node_is_null(move->dtype)) {
    method_call_add_argument(&move->made, "dtype", node_text(module->source, move->dtype), edits);
  }
  Text device = ts_node_is_null(move->device) ? (Text){"\"cuda\"", strlen("\"cuda\"")}
                                              : node_text(module->source, move->device);
  method_call_add_argument(&move->made, "device", device, edits);
  edits_add(edits, ts_node_end_byte(move->outer.receiver), ts_node_end_byte(move->whole),
            move->ends_in_view ? ".clone()" : "");
}
