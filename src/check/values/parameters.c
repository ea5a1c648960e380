// Gives a function's parameters their values, from what its callers pass or from a guess.
#include "check/values/evaluator.h"

// With no sign of what a parameter is, it may be an array: the first use that needs one settles it.
static Value guess_parameter(Evaluator *ev, Fact *parameter, const Function *function) {
  Fact *preset = fact_child(parameter, ROLE_VALUE);
  NameClasses names = program_classes(ev->program, fact_first_name(parameter));
  bool has_preset = preset && preset->kind != FACT_NONE;
  if (has_preset && !(names & NAMED(DEVICE)))
    return preset->kind == FACT_NUMBER ? value_of(KIND_NUMBER) : value_of(KIND_UNKNOWN);
  if (!is_python(ev) || names & NAMED(PLAIN) || fact_child(parameter, ROLE_TYPE))
    return value_of(KIND_UNKNOWN);
  bool is_step = function->role == FUNCTION_ENTRY || function->role == FUNCTION_MARKED;
  bool may_be_numpy = ev->program->libraries >> LIBRARY_NUMPY & 1;
  if (!ev->program->uses_gpu_arrays && (!is_step || may_be_numpy)) return value_of(KIND_UNKNOWN);
  bool is_likely = is_step || !may_be_numpy || names & NAMED(TENSOR);
  Value value =
      value_array(ev->program->array_library, is_likely ? PLACE_LIKELY_DEVICE : PLACE_UNKNOWN);
  value.unsure = value.guessed = true;
  return value;
}

// An option has its default unless a caller in the project sets it. But what a framework
// calls is as often given an optional array as not.
static uint16_t parameter_constant(Evaluator *ev, Fact *parameter, const Function *function,
                                   Value passed) {
  Fact *preset = fact_child(parameter, ROLE_VALUE);
  uint16_t usual = preset ? constant_of_literal(ev->facts, preset) : CONSTANT_UNKNOWN;
  bool is_given = passed.kind != KIND_NOTHING || passed.constant || passed.nesting;
  bool is_omitted = passed.marks & MARKED(OMITTED);
  uint16_t constant = !is_given                                 ? usual
                      : !is_omitted || usual == passed.constant ? passed.constant
                                                                : CONSTANT_UNKNOWN;
  bool has_other_callers = function->role == FUNCTION_ENTRY || function->role == FUNCTION_MARKED;
  if (passed.marks & MARKED(VARIES) || (has_other_callers && !preset) ||
      ((has_other_callers || passed.marks & MARKED(SPREAD)) && constant == CONSTANT_NONE))
    return CONSTANT_UNKNOWN;
  return constant;
}

// Its type is no array's, and the function reads a field of it that no array has.
static bool is_record(Evaluator *ev, Fact *parameter) {
  Fact *type = fact_child(parameter, ROLE_TYPE), *name = fact_first_name(parameter);
  if (!type || !name || !is_python(ev) || !value_is(type_value(ev->program, type), KIND_UNKNOWN))
    return false;
  FOR_EACH_IN_TREE(fact, ev->function_fact) {
    if (fact->kind != FACT_ATTRIBUTE || fact->size != 2 || fact[1].name != name->name) continue;
    bool is_called = fact[-1].kind == FACT_CALL;
    if (!is_called && !program_name(ev->program, fact)->attributes) return true;
  }
  return false;
}

static Value parameter_value(Evaluator *ev, Fact *parameter, const Function *function,
                             Value passed) {
  Fact *type = fact_child(parameter, ROLE_TYPE);
  bool is_pointer = fact_is(fact_child(parameter, ROLE_TARGET), FACT_UNARY);
  bool is_passed = passed.kind > KIND_UNKNOWN && !(passed.unsure && passed.place == PLACE_UNKNOWN);
  // What reaches a model has been moved, though we may not see where.
  bool is_step = function->role == FUNCTION_ENTRY || function->role == FUNCTION_MARKED;
  if (is_step && passed.kind == KIND_ARRAY && passed.library != LIBRARY_NUMPY &&
      !place_is_device(passed.place))
    is_passed = false;
  Value value = is_passed ? passed : guess_parameter(ev, parameter, function);

  // Other callers, outside the project, may pass a tensor, or name a device, that is not the host.
  if (is_python(ev) && value.kind != KIND_ARRAY && value.place == PLACE_HOST)
    value.place = PLACE_UNKNOWN;
  if (value.kind == KIND_ARRAY && value.place == PLACE_HOST && value.library == LIBRARY_TORCH)
    value.place = PLACE_LIKELY_HOST;
  if (!is_pointer) value = value_with_type(value, type_value(ev->program, type));
  value.from_caller = true;
  value.constant = parameter_constant(ev, parameter, function, passed);
  Fact *preset = fact_child(parameter, ROLE_VALUE);
  uint16_t usual = preset ? constant_of_literal(ev->facts, preset) : CONSTANT_UNKNOWN;
  // What a constructor is passed that we cannot see is as a rule a setting with the same default.
  if (!value.constant && function->is_constructor && !passed.chosen && usual > CONSTANT_FALSE)
    value.constant = usual;
  // That some callers switch a flag on does not make it the usual thing.
  bool is_given = passed.kind == KIND_ARRAY ? passed.grounded : passed.kind > KIND_TEXT;
  value.chosen = value.constant ? constant_truth(value) == CONSTANT_TRUE
                                : (passed.chosen && usual != CONSTANT_FALSE) ||
                                      usual > CONSTANT_FALSE || is_given;
  // Callers that we do not see get the benefit of the doubt, but not for what a record holds.
  bool is_unseen = is_step || (passed.kind == KIND_NOTHING && passed.nesting == 0);
  value.grounded = value.kind != KIND_UNKNOWN &&
                   (passed.grounded || (is_unseen && usual != CONSTANT_NONE)) &&
                   !is_record(ev, parameter);
  value.marks &= ~(MARKED(OMITTED) | MARKED(VARIES) | MARKED(OWN) | MARKED(SPREAD));
  const ApiRow *row = type ? api_row(ev->program->api, type->tag) : NULL;
  if (row && row_has(row, TRAIT_OWN_STREAM)) {
    add_event(ev, EVENT_OWN_STREAM, parameter, CERTAINTY_KNOWN, NULL);
    ev->computes = true;
  }
  return value;
}

// In `impl Tensor`, `self` is an array.
static Value self_value(Evaluator *ev, const Function *function) {
  const char *title = ev->outline->strings.at + function->title;
  g_autofree char *class = g_strndup(title, strcspn(title, "."));
  const ApiRow *row;
  Value value = is_python(ev) ? value_of(KIND_OBJECT) : program_read_type(ev->program, class, &row);
  value.from_caller = value.kind == KIND_ARRAY;
  return value.kind == KIND_ARRAY ? value : value_of(KIND_OBJECT);
}

// `*args` or `**kwargs`. Any one keyword may be missing, so only going through them finds an array.
static Value gathered_value(Evaluator *ev, Fact *parameter, const Function *function) {
  bool is_keywords = fact_text_starts(ev->facts, parameter, "**");
  Value all = ev->inputs[function->first_input + function->parameter_count + is_keywords];
  if (all.kind != KIND_ARRAY || !place_is_device(all.place) || (all.unsure && !all.some_sure))
    return value_list_of(value_of(KIND_UNKNOWN));
  all.some_sure = all.unsure |= is_keywords || all.marks & MARKED(VARIES);
  all.mapping = is_keywords;
  all.tuple = !is_keywords;
  all.place = PLACE_LIKELY_DEVICE;
  all.from_caller = true;
  all.marks = 0;
  return all;
}

void bind_parameters(Evaluator *ev, Fact *fact, const Function *function) {
  const Value *passed = ev->inputs + function->first_input;
  FOR_EACH_CHILD(parameter, function_head(fact)) {
    if (parameter->role != ROLE_PARAMETER) continue;
    Fact *name = fact_first_name(parameter);
    Value value = value_list_of(value_of(KIND_UNKNOWN));
    if (is_passed_parameter(ev->facts, parameter)) {
      value = parameter_value(ev, parameter, function, *passed++);
    } else if (fact_is_self(ev->facts, name)) {
      value = self_value(ev, function);
    } else if (function->gathers && fact_text_starts(ev->facts, parameter, "*")) {
      value = gathered_value(ev, parameter, function);
    }
    if (name) variable_write(ev, name, value);
  }
}
