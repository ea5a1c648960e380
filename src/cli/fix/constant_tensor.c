// torch.tensor(0.5, device=d)  →  torch.full((), 0.5, device=d)
// torch.tensor([1]).to(d)      →  torch.full((1,), 1, device=d)
// x.new_tensor(0.5)            →  x.new_full((), 0.5)
//
// `full` infers the dtype from a Python number just as `tensor` does. But it refuses a value that
// the dtype cannot hold, which `tensor` would turn into infinity, so the value must be sure to fit.
#include <math.h>

#include "cli/fix/rewrite.h"

#define FITS_ANY_DTYPE 127.0
#define FITS_FLOAT32 3.4e38

static const struct {
  const char *name;
  double largest;
} DTYPES[] = {
    {"float", FITS_FLOAT32}, {"float32", FITS_FLOAT32}, {"bfloat16", 3.3e38},  {"double", INFINITY},
    {"float64", INFINITY},   {"half", 65504},           {"float16", 65504},    {"long", 9e18},
    {"int64", 9e18},         {"int", 2147483647},       {"int32", 2147483647},
};

static double largest_in(const Module *module, TSNode dtype) {
  for (size_t i = 0; i < G_N_ELEMENTS(DTYPES); i++) {
    if (node_text_in(module, node_field(dtype, "attribute"), TEXTS(DTYPES[i].name)))
      return DTYPES[i].largest;
  }
  return FITS_ANY_DTYPE;
}

static bool is_constant_within(const Module *module, TSNode node, double largest) {
  if (node_is(node, "unary_operator")) node = node_field(node, "argument");
  if (node_text_in(module, node,
                   TEXTS("True", "False", "math.pi", "math.e", "math.inf", "math.nan", "torch.pi",
                         "torch.inf", "float(\"inf\")", "float('inf')", "float(\"-inf\")",
                         "float('-inf')", "float(\"nan\")", "float('nan')"))) {
    return true;
  }
  if (!node_is(node, "integer") && !node_is(node, "float")) return false;
  Text text = node_text(module->source, node);
  g_autoptr(GString) digits = g_string_new_len(text.start, (gssize)text.size);
  g_string_replace(digits, "_", "", 0);
  char *end = NULL;
  double value = g_ascii_strtod(digits->str, &end);
  return !*end && value <= (node_is(node, "integer") ? MIN(largest, 9e18) : largest);
}

// Turns the data argument, `c` or `[c]`, into a size and a value.
static bool fill_constant(const Module *module, const MethodCall *call, const char *name,
                          double largest, GArray *edits) {
  if (call->positional_count != 1) return false;
  TSNode data = call->positional[0];
  bool is_list = node_is(data, "list") && ts_node_named_child_count(data) == 1;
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
  return method_call_is_torch(module, call, TEXTS("tensor", "as_tensor")) &&
         method_call_has_only(module, call, keywords) &&
         fill_constant(module, call, "full",
                       ts_node_is_null(dtype) ? FITS_FLOAT32 : largest_in(module, dtype), edits);
}

bool rewrite_constant_tensor(const Module *module, TSNode node, GArray *edits) {
  Move move;
  if (move_read(module, node, &move) && ts_node_is_null(move.dtype) &&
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
  return !ts_node_is_null(method_call_keyword(module, &call, "device")) &&
         fill_tensor(module, &call, TEXTS("dtype", "device", "requires_grad"), edits);
}
