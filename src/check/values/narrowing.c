// What the outcome of a test says about a variable's type or place.
#include "check/values/evaluator.h"

// One type, or a tuple of them.
static Value type_named(Evaluator *ev, Fact *types) {
  Text text = fact_text(ev->facts, types);
  g_autofree char *annotation = g_strndup(text.start, MIN(text.size, 200));
  const ApiRow *ignored;
  Value type = program_read_type(ev->program, annotation, &ignored);
  return types->kind == FACT_TUPLE ? value_element(type) : type;
}

// The type that `isinstance(x, T)`, `is_tensor(x)` or `isscalar(x)` tests for.
static Value tested_type(Evaluator *ev, const ApiRow *row, Fact *call) {
  if (fact_child_count(call) >= 3) return type_named(ev, fact_last(call));
  return row->rank == 0 ? value_of(KIND_NUMBER) : value_array(row->library, PLACE_LIKELY_DEVICE);
}

static void narrow_by_type(Evaluator *ev, Fact *call, Value type, bool holds) {
  Fact *subject = fact_child(call, ROLE_ARGUMENT);
  if (!fact_is(subject, FACT_NAME) && !fact_is(subject, FACT_ATTRIBUTE)) return;
  Value old = variable_read(ev, subject), value = old;
  bool tests_array = value_is(type, KIND_ARRAY);
  if (holds && tests_array) {
    value = value_with_type(
        old.kind == KIND_ARRAY && old.nesting == 0 ? old : value_of(KIND_UNKNOWN), type);
    // Every caller that we see passes a plain number.
    if (value_is(old, KIND_NUMBER)) value.place = PLACE_UNKNOWN;
  } else if (holds ? old.nesting == 0 || type.nesting == 0
                   : tests_array && old.nesting == 0 && type.library != LIBRARY_NUMPY) {
    value = holds && type.kind != KIND_UNKNOWN ? type : value_of(KIND_OBJECT);
    value.nesting = holds ? type.nesting : 0;
    if (value.nesting > 0) value.kind = KIND_UNKNOWN;
  }
  bool is_plain_now = value.kind != KIND_ARRAY || value.library == LIBRARY_NUMPY;
  value.fallback = is_plain_now && (tests_array || old.kind == KIND_ARRAY ||
                                    old.kind <= KIND_UNKNOWN || old.fallback);
  value.from_caller = old.from_caller;
  variable_write(ev, subject, value);
}

// Where `x.device != y.device`, `x.to(y.device)` is a real copy, and as a rule one from the host.
static void narrow_by_device(Evaluator *ev, Fact *own, Fact *other) {
  const ApiRow *row =
      fact_is(own, FACT_ATTRIBUTE) ? program_name(ev->program, own)->attributes : NULL;
  Fact *subject = fact_first(own);
  if (!row || row->result != RESULT_DEVICE || !fact_is(subject, FACT_NAME) ||
      other->kind == FACT_STRING)
    return;
  Value value = variable_read(ev, subject);
  if (!value_is(value, KIND_ARRAY) || value.place == PLACE_DEVICE) return;
  value.place = PLACE_LIKELY_HOST;
  variable_write(ev, subject, value);
}

// `type(x) is float`, `type(x) in (int, str)`
static bool compares_type(Evaluator *ev, Fact *condition) {
  return condition->kind == FACT_OPERATOR && !sign_is_logical(fact_name(ev->facts, condition)) &&
         fact_child_count(condition) == 2 && condition[1].kind == FACT_CALL && condition[2].tag &&
         fact_named(ev->facts, condition + 2, "type") && fact_last(condition)->kind != FACT_CALL;
}

// `hasattr(x, "shape")`, for something that every tensor has.
static bool asks_for_array_member(Evaluator *ev, Fact *call) {
  if (call->kind != FACT_CALL || call->size != 4 || call[3].kind != FACT_STRING ||
      !fact_named(ev->facts, call + 1, "hasattr"))
    return false;
  const NameInfo *member = program_name(ev->program, call + 3);
  const ApiRow *row = member->attributes ?: member->methods;
  return row && row_has(row, TRAIT_PROVES) &&
         (row->library == LIBRARY_ARRAYS || row->library == ev->program->array_library) &&
         value_is(variable_read(ev, call + 2), KIND_ARRAY);
}

void narrow(Evaluator *ev, Fact *condition, bool holds) {
  if (!condition || !is_python(ev)) return;
  if (condition->kind == FACT_UNARY && fact_named(ev->facts, condition, "not")) {
    narrow(ev, fact_first(condition), !holds);
  } else if (condition->kind == FACT_OPERATOR &&
             fact_named(ev->facts, condition, holds ? "and" : "or")) {
    FOR_EACH_CHILD(operand, condition) narrow(ev, operand, holds);
  } else if (compares_type(ev, condition)) {
    const char *sign = fact_name(ev->facts, condition);
    bool is_negated = *sign == '!' || strstr(sign, "not");
    narrow_by_type(ev, condition + 1, type_named(ev, fact_last(condition)), holds != is_negated);
  } else if (condition->kind == FACT_OPERATOR &&
             fact_named(ev->facts, condition, holds ? "!=" : "==")) {
    narrow_by_device(ev, fact_first(condition), fact_last(condition));
  } else {
    const ApiRow *row = callee_row(ev, condition);
    if (row && row->effect == EFFECT_TYPE_TEST)
      narrow_by_type(ev, condition, tested_type(ev, row, condition), holds);
    if (!holds && asks_for_array_member(ev, condition))
      narrow_by_type(ev, condition, value_array(ev->program->array_library, PLACE_LIKELY_DEVICE),
                     false);
  }
}

// `hasattr(x, "to")`
static bool asks_for_array_method(Evaluator *ev, Fact *call) {
  if (!fact_is(call, FACT_CALL) || call->size != 4 || call[3].kind != FACT_STRING ||
      !fact_named(ev->facts, call + 1, "hasattr"))
    return false;
  const ApiRow *row = program_name(ev->program, call + 3)->methods;
  return row && row->effect == EFFECT_MOVE;
}

bool tests_for_array(Evaluator *ev, Fact *condition) {
  if (fact_is(condition, FACT_OPERATOR) && fact_named(ev->facts, condition, "and"))
    condition = fact_first(condition);
  if (fact_is(condition, FACT_OPERATOR) && fact_named(ev->facts, condition, "or"))
    return tests_for_array(ev, fact_first(condition)) || tests_for_array(ev, fact_last(condition));
  if (asks_for_array_method(ev, condition)) return true;
  const ApiRow *row = callee_row(ev, condition);
  return row && row->effect == EFFECT_TYPE_TEST &&
         value_is(tested_type(ev, row, condition), KIND_ARRAY);
}
