// torch.tensor(0.5, device=d)  →  torch.full((), 0.5, device=d)
// torch.tensor([1]).to(d)      →  torch.full((1,), 1, device=d)
// x.new_tensor(0.5)            →  x.new_full((), 0.5)
//
// `full` infers the dtype from a Python number just as `tensor` does. But it refuses a value that
// the dtype cannot hold, which `tensor` would turn into infinity, so the value must be sure to fit.
// In TorchScript, which any module can apply to this code, `full` has no `requires_grad`.
#include "fix/rewrite.h"

static bool is_list_of_one(TSNode data) {
  return (node_is(data, "list") || node_is(data, "tuple")) && ts_node_named_child_count(data) == 1;
}

// The `c` of a data argument `c`, `[c]` or `(c,)`.
static TSNode value_of(const MethodCall *call) {
  if (call->positional_count != 1) return (TSNode){0};
  TSNode data = call->positional[0];
  return is_list_of_one(data) ? ts_node_named_child(data, 0) : data;
}

static void fill(const Module *module, const MethodCall *call, const char *name, GArray *edits) {
  Text text = node_text(module->source, value_of(call));
  g_autofree char *arguments = g_strdup_printf(
      "%s, %.*s", is_list_of_one(call->positional[0]) ? "(1,)" : "()", (int)text.size, text.start);
  edits_replace_node(edits, call->method, name);
  edits_replace_node(edits, call->positional[0], arguments);
}

static bool fill_tensor(const Module *module, const MethodCall *call, const char *const *keywords,
                        GArray *edits) {
  TSNode dtype = method_call_keyword(module, call, "dtype");
  if (!method_call_is_torch(module, call, TEXTS("tensor", "as_tensor")) ||
      !method_call_has_only(module, call, keywords) ||
      !constant_fits(module, value_of(call), dtype) ||
      !constant_scripts_alike(module, value_of(call), dtype)) {
    return false;
  }
  fill(module, call, "full", edits);
  return true;
}

static bool fill_new_tensor(const Module *module, const MethodCall *call, GArray *edits) {
  if (!is_tensor(module, call->receiver) ||
      !method_call_has_only(module, call, TEXTS("dtype", "device")) ||
      !constant_fits_any_dtype(module, value_of(call))) {
    return false;
  }
  fill(module, call, "new_full", edits);
  return true;
}

bool rewrite_constant_tensor(const Module *module, TSNode node, GArray *edits) {
  Move move;
  if (move_read(module, node, &move) && ts_node_is_null(move.dtype) && !move.has_steps &&
      fill_tensor(module, &move.made, TEXTS("dtype"), edits)) {
    move_merge(module, &move, edits);
    return true;
  }
  MethodCall call;
  if (!method_call_read(node, &call)) return false;
  if (node_text_in(module, call.method, TEXTS("new_tensor")))
    return fill_new_tensor(module, &call, edits);
  TSNode device = method_call_keyword(module, &call, "device");
  return !ts_node_is_null(device) && !is_host_device(module, device) &&
         fill_tensor(module, &call, TEXTS("dtype", "device"), edits);
}
