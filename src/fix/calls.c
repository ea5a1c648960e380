// Reading and editing the arguments of Python calls.
#include "fix/rewrite.h"

bool method_call_read(TSNode node, MethodCall *call) {
  TSNode function = node_field(node, "function");
  *call = (MethodCall){.function = function,
                       .receiver = node_field(function, "object"),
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
  return module_names_member(module, call->function, "torch", names);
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
  bool is_first = ts_node_is_null(call->last_argument);
  g_autofree char *text =
      g_strdup_printf("%s%s=%.*s", is_first ? "" : ", ", name, (int)value.size, value.start);
  size_t end =
      is_first ? ts_node_start_byte(call->arguments) + 1 : ts_node_end_byte(call->last_argument);
  edits_add(edits, end, end, text);
}
