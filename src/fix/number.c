// Python expressions that are one plain number by their form. A name is never one: any module may
// assign to it.
#include <float.h>
#include <math.h>

#include "fix/rewrite.h"

enum { MOST_TERMS = 32 };

typedef struct {
  double value;
  bool whole;  // Python's int or bool
  bool is_bool;
} Number;

// `full` refuses a value that its dtype cannot hold, where `tensor` gives infinity or wraps around.
typedef struct {
  const char *const *names;
  double least, most;
  bool has_infinity;
} Range;

// Beyond this, a whole number is rounded on its way into `tensor`, but not into `full`.
#define EXACT 9007199254740992.0

static const Range HALF = {NULL, -65504, 65504, true}, ANY = {NULL, 0, 127, false};
static const Range DTYPES[] = {
    {TEXTS("double", "float64"), -INFINITY, INFINITY, true},
    {TEXTS("float", "float32", "bfloat16"), -3.3e38, 3.3e38, true},
    {TEXTS("half", "float16"), -65504, 65504, true},
    {TEXTS("long", "int64"), -EXACT, EXACT, false},
    {TEXTS("int", "int32"), -2147483647, 2147483647, false},
};

static bool read_within(const Module *module, TSNode node, int *budget, Number *number);

static bool read_literal(const Module *module, TSNode node, Number *number) {
  Text text = node_text(module->source, node);
  g_autoptr(GString) digits = g_string_new_len(text.start, (gssize)text.size);
  g_string_replace(digits, "_", "", 0);
  char *end = NULL;
  *number = (Number){g_ascii_strtod(digits->str, &end), node_is(node, "integer"), false};
  return !*end && (!number->whole || number->value < EXACT);
}

static bool read_arithmetic(const Module *module, TSNode node, int *budget, Number *number) {
  Number left = {.whole = true}, right;
  bool is_unary = node_is(node, "unary_operator");
  if ((!is_unary && !read_within(module, node_field(node, "left"), budget, &left)) ||
      !read_within(module, node_field(node, is_unary ? "argument" : "right"), budget, &right)) {
    return false;
  }
  Text sign = node_text(module->source, node_field(node, "operator"));
  double a = left.value, b = right.value;
  if (!is_unary && (isinf(a) || isinf(b))) return false;
  number->value = text_is(sign, "+")    ? a + b
                  : text_is(sign, "-")  ? a - b
                  : text_is(sign, "*")  ? a * b
                  : text_is(sign, "/")  ? a / b
                  : text_is(sign, "**") ? pow(a, b)
                                        : NAN;
  number->whole =
      left.whole && right.whole && !text_is(sign, "/") && !(text_is(sign, "**") && b < 0);
  if (number->whole && fabs(number->value) >= EXACT) return false;
  return isfinite(number->value) || (is_unary && isinf(number->value));
}

// `math.pi`, `float("-inf")`. Only the size of the value matters.
static bool read_named(const Module *module, TSNode node, Number *number) {
  *number = (Number){.value = INFINITY};
  if (node_is(node, "call")) {
    return node_text_in(module, node_field(node, "function"), TEXTS("float")) &&
           module_has_builtin(module, "float") &&
           node_text_in(
               module, node_field(node, "arguments"),
               TEXTS("(\"inf\")", "('inf')", "(\"-inf\")", "('-inf')", "(\"nan\")", "('nan')"));
  }
  for (const char *const *library = TEXTS("math", "torch"); *library; library++) {
    if (module_names_member(module, node, *library, TEXTS("inf", "nan"))) return true;
    if (!module_names_member(module, node, *library, TEXTS("pi", "e"))) continue;
    number->value = node_text_in(module, node_field(node, "attribute"), TEXTS("pi")) ? G_PI : G_E;
    return true;
  }
  return false;
}

static bool read_within(const Module *module, TSNode node, int *budget, Number *number) {
  if (ts_node_is_null(node) || --*budget < 0) return false;
  *number = (Number){node_is(node, "true"), true, node_is(node, "true") || node_is(node, "false")};
  if (number->is_bool) return true;
  if (node_is(node, "integer") || node_is(node, "float")) return read_literal(module, node, number);
  if (node_is(node, "unary_operator") || node_is(node, "binary_operator"))
    return read_arithmetic(module, node, budget, number);
  if (node_is(node, "parenthesized_expression"))
    return read_within(module, ts_node_named_child(node, 0), budget, number);
  return read_named(module, node, number);
}

static bool read_constant(const Module *module, TSNode node, Number *number) {
  return read_within(module, node, &(int){MOST_TERMS}, number);
}

static bool holds(const Range *range, Number number) {
  return isinf(number.value) ? range->has_infinity
                             : number.value >= range->least && number.value <= range->most;
}

bool constant_fits(const Module *module, TSNode node, TSNode dtype) {
  Number number;
  if (!read_constant(module, node, &number)) return false;
  // Any module, or the user of a library, may have made half precision the default.
  if (ts_node_is_null(dtype)) return number.whole || holds(&HALF, number);
  for (size_t i = 0; i < G_N_ELEMENTS(DTYPES); i++) {
    if (module_names_member(module, dtype, "torch", DTYPES[i].names))
      return holds(&DTYPES[i], number);
  }
  return holds(&ANY, number);
}

bool constant_fits_any_dtype(const Module *module, TSNode node) {
  Number number;
  return read_constant(module, node, &number) && holds(&ANY, number);
}

// There `full` takes a bool for an int, and `tensor` rounds a fraction to the default dtype first.
bool constant_scripts_alike(const Module *module, TSNode node, TSNode dtype) {
  Number number;
  if (!read_constant(module, node, &number)) return false;
  if (ts_node_is_null(dtype) || node_is(dtype, "none")) return !number.is_bool;
  return number.whole || isinf(number.value) ||
         module_names_member(module, dtype, "torch",
                             TEXTS("float", "float32", "half", "float16", "bfloat16")) ||
         (fabs(number.value) <= FLT_MAX && (float)number.value == number.value);
}
