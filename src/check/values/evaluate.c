// Evaluates each function in turn, inner ones after the code around them, and gives its events to
// the rules.
#include "check/rules/rules.h"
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
  value.unsure = true;
  return value;
}

static Value parameter_value(Evaluator *ev, Fact *parameter, const Function *function,
                             Value passed) {
  Fact *type = fact_child(parameter, ROLE_TYPE);
  bool is_pointer = fact_is(fact_child(parameter, ROLE_TARGET), FACT_UNARY);
  bool is_passed = passed.kind > KIND_UNKNOWN && !(passed.unsure && passed.place == PLACE_UNKNOWN);
  Value value = is_passed ? passed : guess_parameter(ev, parameter, function);

  // Other callers, outside the project, may pass a tensor, or name a device, that is not the host.
  if (is_python(ev) && value.kind != KIND_ARRAY && value.place == PLACE_HOST)
    value.place = PLACE_UNKNOWN;
  if (value.kind == KIND_ARRAY && value.place == PLACE_HOST && value.library == LIBRARY_TORCH)
    value.place = PLACE_LIKELY_HOST;
  if (!is_pointer) value = value_with_type(value, type_value(type));
  value.from_caller = true;
  Value declared = type_value(type);
  value.proved =
      declared.kind == value.kind && declared.nesting == value.nesting && !declared.unsure;
  const ApiRow *row = type ? api_row(ev->program->api, type->tag) : NULL;
  if (row && row_has(row, TRAIT_OWN_STREAM)) {
    add_event(ev, EVENT_OWN_STREAM, parameter, CERTAINTY_KNOWN, NULL);
    ev->computes[ev->function] = true;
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

static void bind_parameters(Evaluator *ev, Fact *fact, const Function *function) {
  const Value *passed = ev->inputs + function->first_parameter;
  FOR_EACH_CHILD(parameter, function_head(fact)) {
    if (parameter->role != ROLE_PARAMETER) continue;
    Fact *name = fact_first_name(parameter);
    Value value = value_list_of(value_of(KIND_UNKNOWN));
    if (is_passed_parameter(ev->facts, parameter)) {
      value = parameter_value(ev, parameter, function, *passed++);
    } else if (fact_is_self(ev->facts, name)) {
      value = self_value(ev, function);
    }
    if (name) variable_write(ev, name, value);
  }
}

static void evaluate_body(Evaluator *ev, Fact *fact, const Function *function) {
  if (fact->kind != FACT_FUNCTION) {
    evaluate(ev, fact);
    return;
  }
  bind_parameters(ev, fact, function);
  Value last = evaluate(ev, fact_child(fact, ROLE_BODY));
  if (ev->facts->language == LANGUAGE_RUST) note_returned(ev, 0, last);
  Value *returned = &ev->outputs[return_output(ev->outline, function->first_return)];
  if (!fact_is(fact_child(fact, ROLE_TARGET), FACT_UNARY)) {
    bool follows_caller = returned->from_caller;
    *returned = value_with_type(*returned, type_value(fact_child(fact, ROLE_TYPE)));
    returned->from_caller = follows_caller;
  }
}

static void evaluate_function(Evaluator *ev, Fact *fact, int32_t index) {
  const Function *function = &ev->outline->functions.at[index];
  if (function->role == FUNCTION_ABSENT && ev->facts->markers->len == 0) return;
  guint outside = ev->trail->len, first_inner = ev->deferred->len;
  Place default_place = ev->default_place;
  ev->function = index;
  ev->function_fact = index == 0 ? NULL : fact;
  g_array_set_size(ev->events, 0);
  evaluate_body(ev, fact, function);
  variables_export(ev, outside);
  if (index == 0) variables_forget_attributes(ev);
  if (index != 0) ev->default_place = default_place;
  apply_rules(&(RuleContext){ev->facts, ev->outline, (Event *)ev->events->data, ev->events->len,
                             ev->stalls, ev->strings, 0});

  guint end = ev->deferred->len;
  for (guint i = first_inner; i < end; i++) {
    Fact *inner = g_ptr_array_index(ev->deferred, i);
    evaluate_function(ev, inner, (int32_t)inner->link);
  }
  g_ptr_array_set_size(ev->deferred, (int)first_inner);
  variables_undo(ev, outside);
}

// What a method stores replaces what the constructor began with, as `self.t = self.t.to(d)` does.
static void settle_attributes(Evaluator *ev) {
  for (size_t i = 0; i < ev->outline->attributes.count; i++) {
    Value *stored = &ev->outputs[attribute_output(ev->outline, i)], first = ev->constructed[i];
    bool is_vague = stored->kind == KIND_NOTHING || (stored->unsure && value_is_sure_array(first));
    if (is_vague) *stored = value_either(first, *stored);
  }
}

Evaluation evaluate_program(Program *program, const Outline *outline, const Value *inputs,
                            uint64_t key, GArray *observed) {
  size_t variable_count = program->facts->names->len + outline->attributes.count;
  g_autofree Value *variables = g_new0(Value, variable_count);
  g_autofree uint32_t *seen = g_new0(uint32_t, variable_count);
  g_autofree Value *constructed = g_new0(Value, outline->attributes.count);
  g_autoptr(GArray) trail = g_array_new(FALSE, FALSE, sizeof(Binding));
  g_autoptr(GArray) branch_ends = g_array_new(FALSE, FALSE, sizeof(Binding));
  g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(Event));
  g_autoptr(GPtrArray) deferred = g_ptr_array_new();
  Evaluator ev = {
      .program = program,
      .facts = program->facts,
      .outline = outline,
      .inputs = inputs,
      .outputs = g_new0(Value, output_count(outline)),
      .computes = g_new0(bool, outline->functions.count),
      .stalls = g_array_new(FALSE, FALSE, sizeof(Stall)),
      .strings = g_array_new(FALSE, FALSE, 1),
      .variables = variables,
      .trail = trail,
      .branch_ends = branch_ends,
      .seen = seen,
      .constructed = constructed,
      .deferred = deferred,
      .events = events,
      .observed = observed,
      .default_place = program->sets_default_device ? PLACE_UNKNOWN : PLACE_HOST,
  };
  evaluate_function(&ev, program->facts->root, 0);
  settle_attributes(&ev);

  Evaluation evaluation = {
      .key = {g_memdup2(&key, sizeof key), 1},
      .outputs = {ev.outputs, output_count(outline)},
      .computes = {ev.computes, outline->functions.count},
      .stalls.count = ev.stalls->len,
      .strings.count = ev.strings->len,
  };
  evaluation.stalls.at = (Stall *)g_array_free(ev.stalls, FALSE);
  evaluation.strings.at = g_array_free(ev.strings, FALSE);
  return evaluation;
}
