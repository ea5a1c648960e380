// torch.zeros(n).to(d)  →  torch.zeros(n, device=d)
//
// Only for factories that give the same bits on any device: not random numbers, which come from
// another generator there, nor fractional ranges, which round differently. `requires_grad` is
// refused, because the result would become a leaf.
#include "fix/rewrite.h"

static bool is_exact_range(const Module *module, const MethodCall *made) {
  if (!method_call_is_torch(module, made, TEXTS("arange")) || made->has_star) return false;
  TSNode dtype = method_call_keyword(module, made, "dtype");
  if (!ts_node_is_null(dtype) &&
      !module_names_member(module, dtype, "torch", TEXTS("long", "int64"))) {
    return false;
  }
  // The end may be anything: the values are whole if the start and the step are.
  return made->positional_count == 1 ||
         (made->positional_count >= 2 && node_is(made->positional[0], "integer") &&
          (made->positional_count == 2 || node_is(made->positional[2], "integer")));
}

// The host lets one element of half precision overflow, and the device does not. A value that a
// step's dtype cannot hold converts differently on each.
static bool is_exact_fill(const Module *module, const Move *move) {
  const MethodCall *made = &move->made;
  if (!method_call_is_torch(module, made, TEXTS("full")) || move->has_steps || made->has_star)
    return false;
  TSNode dtype = method_call_keyword(module, made, "dtype");
  TSNode value = made->positional_count == 2 ? made->positional[1]
                                             : method_call_keyword(module, made, "fill_value");
  return constant_fits(module, value, dtype) ||
         module_names_member(module, dtype, "torch",
                             TEXTS("float", "float32", "double", "float64", "long", "int64", "int",
                                   "int32", "bool"));
}

bool rewrite_moved_factory(const Module *module, TSNode call, GArray *edits) {
  Move move;
  if (!move_read(module, call, &move)) return false;
  const MethodCall *made = &move.made;
  if (!method_call_has_only(module, made, TEXTS("dtype", "size", "fill_value"))) return false;
  // Every dtype holds 0 and 1, so for these a conversion can be merged too.
  bool holds_any_dtype = method_call_is_torch(
      module, made,
      TEXTS("zeros", "ones", "empty", "eye", "zeros_like", "ones_like", "empty_like"));
  if (!holds_any_dtype && !is_exact_fill(module, &move) && !is_exact_range(module, made))
    return false;
  bool has_dtype = !ts_node_is_null(method_call_keyword(module, made, "dtype"));
  if (!ts_node_is_null(move.dtype) && (!holds_any_dtype || has_dtype)) return false;
  move_merge(module, &move, edits);
  return true;
}
