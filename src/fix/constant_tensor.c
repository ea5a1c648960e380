// torch.tensor(0.5, device=d)  →  torch.full((), 0.5, device=d)
// torch.tensor([1]).to(d)      →  torch.full((1,), 1, device=d)
// x.new_tensor(0.5)            →  x.new_full((), 0.5)
//
// `full` infers the dtype from a Python number just as `tensor` does. But it refuses a value that
// the dtype cannot hold, which `tensor` would turn into infinity, so the value must be sure to fit.
#include <math.h>

#include "fix/rewrite.h"

#define FITS_ANY_DTYPE 127.0
#define FITS_FLOAT16 65504.0
#define FITS_FLOAT32 3.4e38
#define FITS_INT64 9e18

static const struct {
  const char *name;
  double largest;
} DTYPES[] = {
    {"float", FITS_FLOAT32},   {"float32", FITS_FLOAT32}, {"bfloat16", 3.3e38},
    {"double", INFINITY},      {"float64", INFINITY},     {"half", FITS_FLOAT16},
    {"float16", FITS_FLOAT16}, {"long", FITS_INT64},      {"int64", FITS_INT64},
    {"int", 2147483647},       {"int32", 2147483647},
};

static double largest_in(const Module *module, TSNode dtype) {
  for (size_t i = 0; i < G_N_ELEMENTS(DTYPES); i++) {
    if (node_text_in(module, node_field(dtype, "attribute"), TEXTS(DTYPES[i].name)))
      return DTYPES[i].largest;
  }
  return FITS_ANY_DTYPE;
}

static bool is_constant_within(const Module *module, TSNode node, double largest) {
  Number number;
  if (!constant_evaluate(module, node, &number)) return false;
  return number.whole ? fabs(number.value) <= MIN(largest, FITS_INT64)
                      : !isfinite(number.value) || fabs(number.value) <= largest;
}

// Turns the data argument, `c`, `[c]` or `(c,)`, into a size and a value.
static bool fill_constant(const Module *module, const MethodCall *call, const char *name,
                          double largest, GArray *edits) {
  if (call->positional_count != 1) return false;
  TSNode data = call->positional[0];
  bool is_list =
      (node_is(data, "list") || node_is(data, "tuple")) && ts_node_named_child_count(data) == 1;
  TSNode value = is_list ? ts_node_named_child(data, 0) : data;
  if (!is_constant_within(module, value, largest)) return false;
  Text text = node_text(module->source, value);
  g_autofree char *arguments =
      g_strdup_printf("%s, %.*s", is_list ? "(1,)" : "()", (int)text.size, text.start);
  edits_replace_node(edits, call->method, name);
  edits_replace_node(edits, data, arguments);
  return true;
}

static bool fill_tensor(const Module *module, const MethodCall *call, const char *const *keywords,
                        GArray *edits) {
  TSNode dtype = method_call_keyword(module, call, "dtype");
  double by_default = module->sets_default_dtype ? FITS_FLOAT16 : FITS_FLOAT32;
  return method_call_is_torch(module, call, TEXTS("tensor", "as_tensor")) &&
         method_call_has_only(module, call, keywords) &&
         fill_constant(module, call, "full",
                       ts_node_is_null(dtype) ? by_default : largest_in(module, dtype), edits);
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
  if (node_text_in(module, call.method, TEXTS("new_tensor"))) {
    return method_call_has_only(module, &call, TEXTS("dtype", "device")) &&
           fill_constant(module, &call, "new_full",
                         largest_in(module, method_call_keyword(module, &call, "dtype")), edits);
  }
  TSNode device = method_call_keyword(module, &call, "device");
  return !ts_node_is_null(device) && !is_host_device(module, device) &&
         fill_tensor(module, &call, TEXTS("dtype", "device", "requires_grad"), edits);
}
