// The values of variables. Every assignment is logged, so leaving a branch or a function costs only
// as much as it assigned.
#include "check/values/evaluator.h"

static bool is_tracked_attribute(const Fact *fact) {
  return fact->link != 0 && fact->kind != FACT_CALL && fact->kind != FACT_TYPE &&
         fact->kind != FACT_FUNCTION;
}

static uint32_t attribute_variable(const Evaluator *ev, uint32_t attribute) {
  return ev->facts->names->len + attribute;
}

static void set(Evaluator *ev, uint32_t variable, Value value) {
  g_array_append_val(ev->trail, ((Binding){variable, ev->variables[variable]}));
  ev->variables[variable] = value;
}

static bool is_unset(Value value) {
  return value.kind == KIND_NOTHING && value.nesting == 0;
}

Value variable_read(Evaluator *ev, Fact *fact) {
  if (!is_tracked_attribute(fact)) {
    return fact->kind == FACT_NAME ? ev->variables[fact->name] : value_of(KIND_NOTHING);
  }
  Value value = ev->variables[attribute_variable(ev, fact->link - 1)];
  return is_unset(value) ? ev->inputs[attribute_input(ev->outline, fact->link - 1)] : value;
}

void variable_write(Evaluator *ev, Fact *fact, Value value) {
  if (is_tracked_attribute(fact)) set(ev, attribute_variable(ev, fact->link - 1), value);
  // A C++ method sees its class's fields as plain names.
  if (fact->kind == FACT_NAME && (!fact->link || ev->facts->language == LANGUAGE_CUDA)) {
    set(ev, fact->name, value);
  }
}

void variables_undo(Evaluator *ev, guint trail_length) {
  for (guint i = ev->trail->len; i-- > trail_length;) {
    Binding old = g_array_index(ev->trail, Binding, i);
    ev->variables[old.variable] = old.value;
  }
  g_array_set_size(ev->trail, trail_length);
}

static bool first_visit(Evaluator *ev, uint32_t variable) {
  bool is_first = ev->seen[variable] != ev->stamp;
  ev->seen[variable] = ev->stamp;
  return is_first;
}

void variables_export(Evaluator *ev, guint trail_length) {
  bool is_constructor =
      ev->function == 0 || ev->outline->functions.at[ev->function].role == FUNCTION_COLD;
  Value *stored = is_constructor ? ev->constructed : ev->outputs + attribute_output(ev->outline, 0);
  ev->stamp++;
  for (guint i = trail_length; i < ev->trail->len; i++) {
    uint32_t variable = g_array_index(ev->trail, Binding, i).variable;
    if (variable < attribute_variable(ev, 0) || !first_visit(ev, variable)) continue;
    Value value = ev->variables[variable], *slot = &stored[variable - attribute_variable(ev, 0)];
    value.downloaded = value.from_caller = false;
    // What is not known must not blur what another method does know.
    if (!value_is(value, KIND_UNKNOWN)) *slot = value_either(*slot, value);
  }
}

void variables_forget_attributes(Evaluator *ev) {
  memset(ev->variables + attribute_variable(ev, 0), 0,
         ev->outline->attributes.count * sizeof(Value));
}

Fork fork_start(Evaluator *ev) {
  return (Fork){ev->trail->len, ev->branch_ends->len, 0};
}

void fork_end_branch(Evaluator *ev, Fork *fork, bool reaches_join) {
  if (!reaches_join) variables_export(ev, fork->trail_length);
  ev->stamp++;
  for (guint i = fork->trail_length; reaches_join && i < ev->trail->len; i++) {
    uint32_t variable = g_array_index(ev->trail, Binding, i).variable;
    if (!first_visit(ev, variable)) continue;
    g_array_append_val(ev->branch_ends, ((Binding){variable, ev->variables[variable]}));
  }
  fork->count += reaches_join;
  variables_undo(ev, fork->trail_length);
}

static int compare_variables(const void *a, const void *b, G_GNUC_UNUSED void *data) {
  return (int)((const Binding *)a)->variable - (int)((const Binding *)b)->variable;
}

void fork_join(Evaluator *ev, Fork *fork) {
  int count = (int)(ev->branch_ends->len - fork->first_end);
  if (count == 0) return;
  Binding *ends = &g_array_index(ev->branch_ends, Binding, fork->first_end);
  g_qsort_with_data(ends, count, sizeof *ends, compare_variables, NULL);
  for (int i = 0, next; i < count; i = next) {
    Value value = ends[i].value;
    for (next = i + 1; next < count && ends[next].variable == ends[i].variable; next++) {
      value = value_either(value, ends[next].value);
    }
    if (next - i < fork->count) value = value_either(value, ev->variables[ends[i].variable]);
    set(ev, ends[i].variable, value);
  }
  g_array_set_size(ev->branch_ends, fork->first_end);
}

static Value array_with_name(NameClasses names, Value array) {
  if (names & NAMED(MASK)) array.mask = true;
  if (names & NAMED(TENSOR) && !array.by_name) array.unsure = false;
  if (names & NAMED(PINNED)) array.pinned = true;
  if (names & NAMED(HOST) && array.place != PLACE_DEVICE && array.place != PLACE_HOST) {
    array.place = PLACE_LIKELY_HOST;
  }
  return array;
}

Value value_with_name(Evaluator *ev, Fact *named, Value value) {
  NameClasses names = program_name(ev->program, named)->classes;
  // An object's `device` starts as the CPU, until its user moves it.
  bool is_preset = fact_is(named, FACT_ATTRIBUTE) && named->link && value.kind == KIND_DEVICE;
  if (is_preset && names & NAMED(DEVICE) && !(names & NAMED(HOST)))
    value.place = MAX(value.place, PLACE_LIKELY_DEVICE);
  if (!value_is_open(value))
    return value.kind == KIND_ARRAY ? array_with_name(names, value) : value;
  Value hinted = value_of(KIND_UNKNOWN);
  hinted.from_caller = value.from_caller;
  hinted.downloaded = value.downloaded;
  if (names & NAMED(DEVICE)) {
    hinted.kind = KIND_DEVICE;
    hinted.place = names & NAMED(HOST) ? PLACE_HOST : PLACE_LIKELY_DEVICE;
  } else if (names & NAMED(MODEL)) {
    hinted.kind = KIND_MODULE;
  } else if (names & NAMED(LOADER) && is_python(ev) && value.place != PLACE_DEVICE) {
    hinted = value_list_of(value_array(ev->program->array_library, PLACE_LIKELY_HOST));
    hinted.unsure = true;
  } else if (value.kind == KIND_ARRAY) {
    return array_with_name(names, value);
  } else if (names & (NAMED(TENSOR) | NAMED(MASK)) && ev->program->uses_gpu_arrays &&
             is_python(ev) && !value.downloaded) {
    hinted = value_array(ev->program->array_library, PLACE_LIKELY_DEVICE);
    hinted.from_caller = value.from_caller;
    hinted.unsure = hinted.by_name = true;
    hinted.mask = (names & NAMED(MASK)) != 0;
    if (names & NAMED(HOST)) hinted.place = PLACE_LIKELY_HOST;
  }
  return hinted;
}
