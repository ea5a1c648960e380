// Evaluates a task: each function in turn, inner ones after the code around them, and gives its
// events to the rules.
#include <xxhash.h>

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

static void bind_parameters(Evaluator *ev, Fact *fact, const Function *function) {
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

// What a function under `jax.jit` returns has been through the device, whatever it was.
static Value as_traced(Value value) {
  Value array = value_array(LIBRARY_JAX, PLACE_DEVICE);
  array.nesting = value.nesting;
  array.mapping = value.mapping;
  array.tuple = value.tuple;
  array.unsure = value.nesting == 0 && value.kind != KIND_ARRAY;
  return array;
}

// Adds a bit for each parameter that the expression may be, or may call for its value.
static bool only_picks(Fact *function, Fact *fact, uint64_t *picked) {
  if (fact_is(fact, FACT_IF))
    return only_picks(function, fact_child(fact, ROLE_BODY), picked) &&
           only_picks(function, fact_child(fact, ROLE_ELSE), picked);
  if (fact_is(fact, FACT_CALL) && fact->size == 2) fact++;
  Fact *parameter = fact_is(fact, FACT_NAME) ? function_parameter(function, fact) : NULL;
  if (parameter) *picked |= 1ULL << ((parameter - function) & 63);
  return parameter;
}

// How many of its arguments it may give back untouched, if it gives nothing else. That is two for
// `default(value, fallback)`.
static int arguments_handed_back(Fact *function) {
  enum { LARGEST_PICKER = 60 };
  uint64_t picked = 0;
  if (function->size > LARGEST_PICKER) return 0;
  FOR_EACH_IN_TREE(fact, function) {
    bool is_replaced = fact->kind == FACT_ASSIGN && fact->size > 1 &&
                       (fact[1].kind == FACT_TUPLE ||
                        (fact[1].kind == FACT_NAME && function_parameter(function, fact + 1)));
    if (is_replaced ||
        (fact->kind == FACT_RETURN && !only_picks(function, fact_first(fact), &picked)))
      return 0;
  }
  return __builtin_popcountll(picked);
}

static void give_returned(Evaluator *ev, Fact *fact, const Function *function) {
  for (uint32_t part = 0; part < function->return_count; part++) {
    Value value = value_set_read(&g_array_index(ev->returned, ValueSet, part));
    // What its other callers pass says nothing of the result at one call.
    int handed_back = value.kind == KIND_ARRAY && is_python(ev) ? arguments_handed_back(fact) : 0;
    if (handed_back > 1) value = value_of(KIND_UNKNOWN);
    if (handed_back == 1 && !value.sort && !fact_child(fact, ROLE_TYPE))
      value.sort = SORT_HANDED_BACK;
    bool follows_caller = value.from_caller;
    if (part == 0 && !fact_is(fact_child(fact, ROLE_TARGET), FACT_UNARY))
      value = value_with_type(value, type_value(ev->program, fact_child(fact, ROLE_TYPE)));
    value.from_caller = follows_caller;
    if (function->is_traced && ev->program->libraries >> LIBRARY_JAX & 1) value = as_traced(value);
    // None is as often a stub's answer, for a subclass to override.
    bool is_answer = part == 0 && is_python(ev) && value.kind != KIND_NOTHING &&
                     value.constant != CONSTANT_NONE && branch_leaves(fact_child(fact, ROLE_BODY));
    if (!is_answer) value.constant = CONSTANT_UNKNOWN;
    Value kernel = part == 0 ? decorated_kernel(ev, fact) : value_of(KIND_NOTHING);
    ev->outputs[function->first_output + part] = value_is_made_kernel(kernel) ? kernel : value;
  }
}

static void evaluate_body(Evaluator *ev, Fact *fact, const Function *function) {
  g_array_set_size(g_array_set_size(ev->returned, 0), function->return_count);
  if (fact->kind != FACT_FUNCTION) {
    evaluate(ev, fact);
    return;
  }
  bind_parameters(ev, fact, function);
  Value last = evaluate(ev, fact_child(fact, ROLE_BODY));
  if (ev->facts->language == LANGUAGE_RUST) note_returned(ev, 0, last);
  // A lambda's caller knows more from its own arguments than from a guess made in here.
  if (is_python(ev) && fact_is_lambda(fact)) {
    bool is_guess = last.kind == KIND_ARRAY && (last.unsure || last.place == PLACE_UNKNOWN);
    note_returned(ev, 0, is_guess ? value_of(KIND_UNKNOWN) : last);
  }
  give_returned(ev, fact, function);
}

// What gives a number, a text or host data inspects its arguments; an operator gives arrays.
static bool gives_array(const Evaluator *ev, const Function *function) {
  if (!is_python(ev) || !ev->has_returned) return true;
  for (uint32_t part = 0; part < function->return_count; part++) {
    Value given = ev->outputs[function->first_output + part];
    if (given.kind == KIND_ARRAY && place_is_device(given.place) && !given.mapping) return true;
  }
  return false;
}

// PyTorch computes on the host too, so a function needs some sign of a device besides.
static void note_assumptions(Evaluator *ev, const Function *function) {
  if (!is_python(ev) || ev->grounded || ev->minds_devices || function->trains ||
      function->has_step_loop)
    return;
  for (guint i = 0; i < ev->events->len; i++) {
    Event *event = &g_array_index(ev->events, Event, i);
    event->is_assumed = event->kind == EVENT_DOWNLOAD && event->certainty == CERTAINTY_LIKELY;
  }
}

static void evaluate_function(Evaluator *ev, Fact *fact, int32_t index) {
  const Function *function = &ev->outline->functions.at[index];
  if (function->role == FUNCTION_ABSENT && ev->facts->markers->len == 0) return;
  guint outside = ev->trail->len, first_inner = ev->deferred->len;
  ev->function = index;
  ev->function_fact = index == 0 ? NULL : fact;
  ev->default_place = ev->program->default_place;
  ev->computes = ev->has_launched = ev->has_returned = ev->minds_devices = false;
  ev->host_switch = 0;
  ev->library = ev->program->array_library;
  ev->grounded = NULL;
  g_array_set_size(ev->events, 0);
  evaluate_body(ev, fact, function);
  variables_export(ev, outside);
  // In Python an operator gives its result, unless its name says that it works in place.
  bool gives = !is_python(ev) || ev->has_returned || ev->has_launched ||
               g_str_has_suffix(ev->outline->strings.at + function->title, "_");
  if (ev->computes && gives)
    g_array_append_val(ev->region_facts, ((RegionFact){function->region, SHOWN_COMPUTES}));
  if (ev->computes && !gives_array(ev, function)) show(ev, function->region, SHOWN_INSPECTS);
  note_assumptions(ev, function);
  apply_rules(&(RuleContext){ev->facts, ev->outline, (Event *)ev->events->data, ev->events->len,
                             ev->stalls, ev->strings, 0, ev->program, fact, ev->queued_inputs,
                             ev->outputs});

  // The file's own functions are tasks themselves.
  guint end = index == 0 ? first_inner : ev->deferred->len;
  for (guint i = first_inner; i < end; i++) {
    Fact *inner = g_ptr_array_index(ev->deferred, i);
    evaluate_function(ev, inner, (int32_t)inner->link);
    if (ev->computes && !is_python(ev) && fact_is_lambda(inner))
      g_array_append_val(ev->region_facts, ((RegionFact){function->region, SHOWN_COMPUTES}));
  }
  g_ptr_array_set_size(ev->deferred, (int)first_inner);
  variables_undo(ev, outside);
}

#define EVALUATOR_ARRAYS(X) \
  X(trail, Binding)         \
  X(branch_ends, Binding)   \
  X(events, Event)          \
  X(returned, ValueSet) X(region_facts, RegionFact) X(stalls, Stall) X(strings, char)

Evaluator *evaluator_new(Program *program, const Outline *outline, GArray *observed) {
  size_t variable_count = program->facts->names->len + outline->fields.count;
  Evaluator *ev = g_new(Evaluator, 1);
  *ev = (Evaluator){.program = program,
                    .facts = program->facts,
                    .outline = outline,
                    .observed = observed,
                    .variables = g_new0(Value, variable_count),
                    .seen = g_new0(uint32_t, variable_count),
                    .deferred = g_ptr_array_new()};
#define X(name, type) ev->name = g_array_new(FALSE, TRUE, sizeof(type));
  EVALUATOR_ARRAYS(X)
#undef X
  return ev;
}

void evaluator_free(Evaluator *ev) {
#define X(name, type) g_array_unref(ev->name);
  EVALUATOR_ARRAYS(X)
#undef X
  g_ptr_array_unref(ev->deferred);
  g_free(ev->variables);
  g_free(ev->seen);
  g_free(ev);
}

static size_t bytes_in(GArray *array) {
  return (size_t)array->len * g_array_get_element_size(array);
}

// Only the rule that follows them knows how long downloads stay queued. NULL if none is.
static Value *without_queued(const Value *inputs, uint32_t count) {
  Value *settled = NULL;
  for (uint32_t i = 0; i < count; i++) {
    if (!inputs[i].queued && !inputs[i].maybe_queued) continue;
    if (!settled) settled = g_memdup2(inputs, count * sizeof *inputs);
    settled[i].queued = settled[i].maybe_queued = false;
  }
  return settled;
}

uint64_t evaluation_key(uint32_t task, const Value *inputs, uint32_t count) {
  return XXH3_64bits_withSeed(inputs, count * sizeof(Value), task);
}

Evaluation *evaluate_task(Evaluator *ev, uint32_t index, const Value *inputs) {
  const Task *task = &ev->outline->tasks.at[index];
  size_t size = sizeof(Evaluation) + (task->output_count + task->input_count) * sizeof(Value);
  Evaluation *evaluation = g_malloc0(size);
  g_autofree Value *settled = without_queued(inputs, task->input_count);
  ev->inputs = settled ?: inputs;
  ev->queued_inputs = settled ? inputs : NULL;
  ev->outputs = (Value *)(evaluation + 1);
  evaluate_function(ev, g_ptr_array_index(ev->program->tasks, index), task->function);
  if (task->input_count)
    memcpy(ev->outputs + task->output_count, inputs, task->input_count * sizeof(Value));
  *evaluation = (Evaluation){.key = evaluation_key(index, inputs, task->input_count),
                             .task = index,
                             .output_count = task->output_count,
                             .input_count = task->input_count,
                             .fact_count = ev->region_facts->len,
                             .stall_count = ev->stalls->len};

  // The next one in the cache has to be aligned too.
  GArray *parts[] = {ev->region_facts, ev->stalls, ev->strings};
  g_array_set_size(ev->strings, ev->strings->len +
                                    -(bytes_in(ev->stalls) + ev->strings->len) % sizeof(uint64_t));
  for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
    if (parts[i]->len == 0) continue;
    evaluation = g_realloc(evaluation, size + bytes_in(parts[i]));
    memcpy((char *)evaluation + size, parts[i]->data, bytes_in(parts[i]));
    size += bytes_in(parts[i]);
    g_array_set_size(parts[i], 0);
  }
  evaluation->size = size;
  return evaluation;
}
