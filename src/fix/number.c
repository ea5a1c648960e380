// The value of a Python expression that is sure to be one plain number.
#include <math.h>

#include "fix/rewrite.h"

enum { MOST_TERMS = 32 };

static const struct {
  const char *const *spellings;
  double value;
} NAMED[] = {
    {TEXTS("math.pi", "torch.pi"), G_PI},
    {TEXTS("math.e"), G_E},
    {TEXTS("math.inf", "torch.inf", "float(\"inf\")", "float('inf')"), INFINITY},
    {TEXTS("float(\"-inf\")", "float('-inf')"), -INFINITY},
    {TEXTS("math.nan", "torch.nan", "float(\"nan\")", "float('nan')"), NAN},
};

// `budget` bounds the work, as names can refer to each other.
static bool read_within(const Module *module, TSNode node, int *budget, Number *number);

static bool read_literal(const Module *module, TSNode node, Number *number) {
  Text text = node_text(module->source, node);
  g_autoptr(GString) digits = g_string_new_len(text.start, (gssize)text.size);
  g_string_replace(digits, "_", "", 0);
  char *end = NULL;
  *number = (Number){g_ascii_strtod(digits->str, &end), node_is(node, "integer")};
  return !*end;
}

static bool read_arithmetic(const Module *module, TSNode node, int *budget, Number *number) {
  Number left = {0, true}, right;
  bool is_unary = node_is(node, "unary_operator");
  if ((!is_unary && !read_within(module, node_field(node, "left"), budget, &left)) ||
      !read_within(module, node_field(node, is_unary ? "argument" : "right"), budget, &right)) {
    return false;
  }
  Text sign = node_text(module->source, node_field(node, "operator"));
  double a = left.value, b = right.value;
  number->value = text_is(sign, "+")    ? a + b
                  : text_is(sign, "-")  ? a - b
                  : text_is(sign, "*")  ? a * b
                  : text_is(sign, "/")  ? a / b
                  : text_is(sign, "**") ? pow(a, b)
                                        : NAN;
  number->whole = left.whole && right.whole && !text_is(sign, "/");
  return isfinite(number->value) || (is_unary && isinf(number->value));
}

static bool read_within(const Module *module, TSNode node, int *budget, Number *number) {
  if (ts_node_is_null(node) || --*budget < 0) return false;
  *number = (Number){node_is(node, "true"), true};
  if (node_is(node, "true") || node_is(node, "false")) return true;
  if (node_is(node, "integer") || node_is(node, "float")) return read_literal(module, node, number);
  if (node_is(node, "unary_operator") || node_is(node, "binary_operator"))
    return read_arithmetic(module, node, budget, number);
  if (node_is(node, "parenthesized_expression"))
    return read_within(module, ts_node_named_child(node, 0), budget, number);
  if (node_is(node, "identifier"))
    return read_within(module, module_constant(module, node), budget, number);
  for (size_t i = 0; i < G_N_ELEMENTS(NAMED); i++) {
    *number = (Number){NAMED[i].value, false};
    if (node_text_in(module, node, NAMED[i].spellings)) return true;
  }
  return false;
}

bool constant_evaluate(const Module *module, TSNode node, Number *number) {
  return read_within(module, node, &(int){MOST_TERMS}, number);
}
