// Evaluates a task: each function in turn, inner ones after the code around them, and gives its
// events to the rules.
#include <xxhash.h>

#include "check/rules/rules.h"
#include "check/values/evaluator.h"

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

// `#define gpuMemcpy cudaMemcpy`: what that does depends on the arguments, which only callers have.
static const ApiRow *aliased_row(Evaluator *ev, Fact *function) {
  Fact *body = fact_named(ev->facts, function, "#") ? fact_child(function, ROLE_BODY) : NULL;
  if (!body || body->size != 3 || body[1].end != body[2].end) return NULL;
  const ApiRow *row = callee_row(ev, body + 1);
  if (!row || !row->has_conditions) return NULL;
  // The same macro is often defined for both platforms, and the two must agree.
  const char *name = fact_name(ev->facts, body + 2);
  g_autofree char *twin =
      g_str_has_prefix(name, "hip") ? g_strconcat("cuda", name + strlen("hip"), NULL) : NULL;
  return (twin ? api_find(ev->program->api, twin) : NULL) ?: row;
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
  const ApiRow *aliased = aliased_row(ev, fact);
  if (aliased) {
    ev->outputs[function->first_output] =
        (Value){.kind = KIND_OBJECT, .sort = SORT_ALIAS, .constant = aliased->id};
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
  call_index_clear(&ev->function_calls);
  call_index_clear(&ev->class_calls);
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
