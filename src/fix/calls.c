// Reading and editing the arguments of Python calls.
#include <string.h>

#include "fix/rewrite.h"

enum { MOST_STEPS = 8 };

bool method_call_read(TSNode node, MethodCall *call) {
  TSNode function = node_field(node, "function");
  *call = (MethodCall){.receiver = node_field(function, "object"),
                       .method = node_field(function, "attribute"),
                       .arguments = node_field(node, "arguments")};
  if (!node_is(function, "attribute") || !node_is(call->arguments, "argument_list")) return false;
  uint32_t count = ts_node_named_child_count(call->arguments);
  if (count > MOST_ARGUMENTS) return false;
  for (uint32_t i = 0; i < count; i++) {
    TSNode argument = ts_node_named_child(call->arguments, i);
    if (ts_node_is_extra(argument)) continue;
    if (node_is(argument, "dictionary_splat")) return false;
    if (node_is(argument, "keyword_argument")) {
      call->keywords[call->keyword_count++] = argument;
    } else {
      call->positional[call->positional_count++] = argument;
    }
    call->has_star |= node_is(argument, "list_splat");
    call->last_argument = argument;
  }
  return true;
}

bool method_call_is_torch(const Module *module, const MethodCall *call, const char *const *names) {
  if (!node_is(call->receiver, "identifier") || !node_text_in(module, call->method, names))
    return false;
  Text receiver = node_text(module->source, call->receiver);
  g_autofree char *name = g_strndup(receiver.start, receiver.size);
  return g_hash_table_contains(module->torch_names, name);
}

TSNode method_call_keyword(const Module *module, const MethodCall *call, const char *name) {
  for (size_t i = 0; i < call->keyword_count; i++) {
    if (node_text_in(module, node_field(call->keywords[i], "name"), TEXTS(name))) {
      return node_field(call->keywords[i], "value");
    }
  }
  return (TSNode){0};
}

bool method_call_has_only(const Module *module, const MethodCall *call,
                          const char *const *keywords) {
  for (size_t i = 0; i < call->keyword_count; i++) {
    if (!node_text_in(module, node_field(call->keywords[i], "name"), keywords)) return false;
  }
  return true;
}

void method_call_add_argument(const MethodCall *call, const char *name, Text value, GArray *edits) {
  g_autofree char *text = g_strdup_printf(", %s=%.*s", name, (int)value.size, value.start);
  size_t end = ts_node_end_byte(call->last_argument);
  edits_add(edits, end, end, text);
}

static bool is_dtype(const Module *module, TSNode node) {
  return node_is(node, "identifier") ||
         (node_is(node, "attribute") && !module_is_device(module, node));
}

bool is_host_device(const Module *module, TSNode device) {
  return node_text_in(module, device, TEXTS("\"cpu\"", "'cpu'", "None"));
}

static bool has_plain_non_blocking(const Module *module, const MethodCall *call) {
  TSNode value = method_call_keyword(module, call, "non_blocking");
  return ts_node_is_null(value) || node_text_in(module, value, TEXTS("True", "False"));
}

static bool read_to(const Module *module, const MethodCall *to, Move *move) {
  TSNode device = method_call_keyword(module, to, "device");
  move->dtype = method_call_keyword(module, to, "dtype");
  if (to->has_star || to->positional_count > 2 ||
      !method_call_has_only(module, to, TEXTS("device", "dtype", "non_blocking"))) {
    return false;
  }
  if (to->positional_count > 0) {
    device = to->positional[0];
    if (!module_is_device(module, device)) return false;
  }
  if (to->positional_count > 1) move->dtype = to->positional[1];
  move->device = node_text(module->source, device);
  return !ts_node_is_null(device) && !is_host_device(module, device) &&
         (ts_node_is_null(move->dtype) || (is_dtype(module, move->dtype) && !move->has_steps));
}

// Not `expand`, whose result a move would have made dense.
static bool is_same_on_any_device(const Module *module, const MethodCall *step) {
  return !step->keyword_count &&
         node_text_in(module, step->method,
                      TEXTS("float", "double", "half", "bfloat16", "long", "int", "bool",
                            "unsqueeze", "view", "reshape", "repeat"));
}

static bool read_made(const Module *module, Move *move) {
  TSNode node = move->moved;
  for (int steps = 0; steps <= MOST_STEPS && method_call_read(node, &move->made); steps++) {
    if (!is_same_on_any_device(module, &move->made))
      return !ts_node_is_null(move->made.last_argument);
    move->has_steps = true;
    node = move->made.receiver;
  }
  return false;
}

// Before Python 3.12, an f-string cannot hold its own kind of quotes.
static Text cuda_literal(const Module *module, TSNode node) {
  for (; !ts_node_is_null(node) && !node_is(node, "block"); node = ts_node_parent(node)) {
    if (!node_is(node, "string")) continue;
    Text string = node_text(module->source, node);
    if (string.start[string.size - 1] == '"') return (Text){"'cuda'", 6};
  }
  return (Text){"\"cuda\"", 6};
}

bool move_read(const Module *module, TSNode node, Move *move) {
  MethodCall outer;
  if (!method_call_read(node, &outer) || !node_text_in(module, outer.method, TEXTS("to", "cuda")))
    return false;
  *move = (Move){.moved = outer.receiver, .whole = node};
  if (!has_plain_non_blocking(module, &outer) || !read_made(module, move)) return false;
  size_t start = ts_node_end_byte(move->moved);
  bool loses_comment = memchr(module->source->text + start, '#', ts_node_end_byte(node) - start);
  if (loses_comment) return false;
  if (node_text_in(module, outer.method, TEXTS("to"))) return read_to(module, &outer, move);
  move->device = cuda_literal(module, node);
  return !outer.positional_count && method_call_has_only(module, &outer, TEXTS("non_blocking"));
}

void move_merge(const Module *module, const Move *move, GArray *edits) {
  if (!ts_node_is_null(move->dtype)) {
    method_call_add_argument(&move->made, "dtype", node_text(module->source, move->dtype), edits);
  }
  method_call_add_argument(&move->made, "device", move->device, edits);
  edits_add(edits, ts_node_end_byte(move->moved), ts_node_end_byte(move->whole), "");
}
