// The values of variables. Every assignment is logged, so leaving a branch or a function costs only
// as much as it assigned.
#include "check/values/evaluator.h"

// What is in a function of the file, even its name, is linked to the inputs of another task.
static bool is_field(const Evaluator *ev, const Fact *fact) {
  return fact->link != 0 && fact_may_be_field(fact) &&
         ev->outline->fields.at[fact->link - 1].task ==
             ev->outline->functions.at[ev->function].task;
}

static uint32_t field_variable(const Evaluator *ev, uint32_t field) {
  return ev->facts->names->len + field;
}

static void set(Evaluator *ev, uint32_t variable, Value value) {
  g_array_append_val(ev->trail, ((Binding){variable, ev->variables[variable], false}));
  ev->variables[variable] = value;
}

// The linker marks it as OWN if the field is a property that this task assigns through its setter.
static Value field_input(const Evaluator *ev, uint32_t field) {
  int32_t input = ev->outline->fields.at[field].input;
  return input == NONE ? value_of(KIND_NOTHING) : ev->inputs[input];
}

Value variable_read(Evaluator *ev, Fact *fact) {
  if (!is_field(ev, fact))
    return fact->kind == FACT_NAME ? ev->variables[fact->name] : value_of(KIND_NOTHING);
  Value value = ev->variables[field_variable(ev, fact->link - 1)];
  if (value_bits(value)) return value;
  value = field_input(ev, fact->link - 1);
  value.marks &= ~MARKED(OWN);
  return value;
}

Value variable_at_position(Evaluator *ev, Fact *fact, uint32_t offset, Value tuple) {
  if (!fact->link || offset >= MOST_TUPLE_PARTS || !value_is(tuple, KIND_OBJECT))
    return value_of(KIND_NOTHING);
  Value value = field_input(ev, fact->link - 1 + offset);
  return value.kind > KIND_UNKNOWN ? value : value_of(KIND_NOTHING);
}

void variable_write(Evaluator *ev, Fact *fact, Value value) {
  if (is_field(ev, fact)) {
    set(ev, field_variable(ev, fact->link - 1), value);
  } else if (fact->kind == FACT_NAME) {
    set(ev, fact->name, value);
  }
}

void variable_assign_member(Evaluator *ev, Fact *member, Value value) {
  guint before = ev->trail->len;
  variable_write(ev, member, value);
  if (!is_field(ev, member) || !(field_input(ev, member->link - 1).marks & MARKED(OWN))) return;
  // Its setter gets the value, and its getter says what it is afterwards.
  variables_export(ev, before);
  variables_undo(ev, before);
}

void variable_add_element(Evaluator *ev, Fact *place, Value container, Value element) {
  Fact *whole = program_container(ev->program, place);
  Value all = whole == place ? container : variable_read(ev, whole);
  int depth = 0;
  for (Fact *part = place; part != whole; part++) depth += part->kind != FACT_ATTRIBUTE;
  if (all.nesting == 0 || (depth > 0 && element.kind != KIND_ARRAY)) return;
  // An element of an array in a container is no element of the container.
  if (depth > 0 && all.kind > KIND_UNKNOWN && all.nesting <= depth) return;
  for (int i = 0; i < depth; i++) element = value_list_of(element);
  // `defaultdict(list)` has shown nothing of its entries.
  if (all.kind <= KIND_UNKNOWN && depth > 0) {
    all.kind = KIND_NOTHING;
    all.nesting = 1;
  }
  all = value_with_element(all, element);
  all.marks &= ~(MARKED(FEW) | MARKED(EMPTY));
  variable_write(ev, whole, all);
}

// The part of the source that stands where the name does in the target.
static Fact *paired_source(Fact *target, Fact *source, const Fact *name) {
  if (fact_is(target, FACT_NAME)) return target->name == name->name ? source : NULL;
  if (!fact_is(target, FACT_TUPLE) || !fact_is(source, FACT_TUPLE) ||
      fact_child_count(target) != fact_child_count(source))
    return NULL;
  Fact *given = source + 1;
  FOR_EACH_CHILD(part, target) {
    if (part->kind == FACT_NAME && part->name == name->name) return given;
    given += given->size;
  }
  return NULL;
}

Fact *variable_source(const Evaluator *ev, Fact *fact) {
  enum { FURTHEST_LOOK = 1000 };
  const Fact *first = ev->function_fact ?: ev->facts->root;
  for (Fact *at = fact; fact->kind == FACT_NAME && at > first && fact - at < FURTHEST_LOOK; at--) {
    if (at->kind != FACT_ASSIGN || at + at->size > fact) continue;
    Fact *source = paired_source(fact_child(at, ROLE_TARGET), fact_child(at, ROLE_VALUE), fact);
    if (source) return source;
  }
  return fact;
}

void variables_undo(Evaluator *ev, guint trail_length) {
  for (guint i = ev->trail->len; i-- > trail_length;) {
    Binding old = g_array_index(ev->trail, Binding, i);
    ev->variables[old.variable] = old.value;
  }
  g_array_set_size(ev->trail, trail_length);
}

void variables_retract(Evaluator *ev, guint start, guint end) {
  Binding *trail = (Binding *)ev->trail->data;
  for (guint i = end; i-- > start;) {
    guint later = end;
    while (later < ev->trail->len && trail[later].variable != trail[i].variable) later++;
    *(later < ev->trail->len ? &trail[later].value : &ev->variables[trail[i].variable]) =
        trail[i].value;
  }
  if (end > start) g_array_remove_range(ev->trail, start, end - start);
}

static bool first_visit(Evaluator *ev, uint32_t variable) {
  bool is_first = ev->seen[variable] != ev->stamp;
  ev->seen[variable] = ev->stamp;
  return is_first;
}

void variables_export(Evaluator *ev, guint trail_length) {
  const Function *function = &ev->outline->functions.at[ev->function];
  ev->stamp++;
  for (guint i = trail_length; i < ev->trail->len && !ev->is_rehearsal; i++) {
    uint32_t variable = g_array_index(ev->trail, Binding, i).variable;
    if (variable < field_variable(ev, 0) || !first_visit(ev, variable)) continue;
    int32_t output = ev->outline->fields.at[variable - field_variable(ev, 0)].output;
    if (output == NONE) continue;
    Value value = ev->variables[variable];
    // Neither a guess nor an empty placeholder says what it will hold.
    if (((value.by_name || value.guessed) && value.unsure) || value.marks & MARKED(EMPTY))
      value = (Value){.kind = KIND_UNKNOWN,
                      .rank = RANK_UNKNOWN,
                      .chosen = value.chosen,
                      .constant = value.constant};
    value.downloaded = value.from_caller = false;
    bool is_blurring = value_is(value, KIND_UNKNOWN) && ev->outputs[output].kind > KIND_UNKNOWN;
    if (is_blurring) {
      ev->outputs[output].constant = CONSTANT_UNKNOWN;
    } else {
      ev->outputs[output] = value_either(ev->outputs[output], value);
    }
    ev->outputs[output].initial =
        ev->function == 0 ? !function->has_step_loop : function->role == FUNCTION_COLD;
  }
}

void variables_forget_constants(Evaluator *ev, Fact *loop) {
  FOR_EACH_IN_TREE(fact, loop) {
    if (fact->role != ROLE_TARGET) continue;
    Value value = variable_read(ev, fact);
    if (!value.constant) continue;
    value.constant = CONSTANT_UNKNOWN;
    variable_write(ev, fact, value);
  }
}

Fork fork_start(Evaluator *ev) {
  return (Fork){.trail_length = ev->trail->len, .first_end = ev->branch_ends->len};
}

void fork_end_branch(Evaluator *ev, Fork *fork, bool reaches_join) {
  if (!reaches_join) variables_export(ev, fork->trail_length);
  ev->stamp++;
  for (guint i = fork->trail_length; reaches_join && i < ev->trail->len; i++) {
    uint32_t variable = g_array_index(ev->trail, Binding, i).variable;
    if (!first_visit(ev, variable)) continue;
    g_array_append_val(ev->branch_ends, ((Binding){variable, ev->variables[variable], false}));
  }
  fork->count += reaches_join;
}

void fork_end_usual_branch(Evaluator *ev, Fork *fork, bool reaches_join) {
  guint first = ev->branch_ends->len;
  fork_end_branch(ev, fork, reaches_join);
  fork->is_decided = reaches_join;
  for (guint i = first; i < ev->branch_ends->len; i++)
    g_array_index(ev->branch_ends, Binding, i).is_usual = true;
}

void fork_end_likelier_branch(Evaluator *ev, Fork *fork, bool reaches_join) {
  fork_end_usual_branch(ev, fork, reaches_join);
  fork->is_decided = false;
  fork->leans = reaches_join;
}

Value fork_joined_value(Fork *fork, Value joined, Value usual) {
  if ((fork->is_decided || fork->leans) && joined.kind == KIND_ARRAY && joined.downloaded &&
      joined.place == PLACE_UNKNOWN && usual.kind == KIND_ARRAY && place_is_device(usual.place)) {
    joined.place = PLACE_LIKELY_DEVICE;
    joined.downloaded = false;
    fork->kept_on_device = true;
  }
  return fork->is_decided ? value_as_usual(joined, usual) : joined;
}

static int compare_variables(const void *a, const void *b, G_GNUC_UNUSED void *data) {
  return (int)((const Binding *)a)->variable - (int)((const Binding *)b)->variable;
}

// A constructor that converts a field on one branch leaves it as it was given on the other.
static Value value_before_fork(const Evaluator *ev, uint32_t variable) {
  Value value = ev->variables[variable];
  if (value_bits(value) || variable < field_variable(ev, 0)) return value;
  const Field *field = &ev->outline->fields.at[variable - field_variable(ev, 0)];
  return field->is_converted && field->input != NONE ? ev->inputs[field->input] : value;
}

void fork_join(Evaluator *ev, Fork *fork) {
  variables_undo(ev, fork->trail_length);
  int count = (int)(ev->branch_ends->len - fork->first_end);
  if (count == 0) return;
  Binding *ends = &g_array_index(ev->branch_ends, Binding, fork->first_end);
  g_qsort_with_data(ends, count, sizeof *ends, compare_variables, NULL);
  for (int i = 0, next; i < count; i = next) {
    ValueSet all = {0};
    Value old = value_before_fork(ev, ends[i].variable);
    Value usual = old;
    bool has_number = false;
    for (next = i; next < count && ends[next].variable == ends[i].variable; next++) {
      value_set_add(&all, ends[next].value);
      has_number |= value_is(ends[next].value, KIND_NUMBER);
      if (ends[next].is_usual) usual = ends[next].value;
    }
    bool may_be_old = next - i < fork->count;
    if (may_be_old) value_set_add(&all, old);
    Value value = value_set_read(&all);
    // An index that is a mask on one branch and a position on another is not known for either.
    if (value_is(value, KIND_ARRAY) && value.mask &&
        (has_number || (may_be_old && value_is(old, KIND_NUMBER))))
      value.place = PLACE_UNKNOWN;
    if (may_be_old && !value_bits(old)) value.constant = CONSTANT_UNKNOWN;
    set(ev, ends[i].variable, fork_joined_value(fork, value, usual));
  }
  g_array_set_size(ev->branch_ends, fork->first_end);
}

static Value array_with_name(NameClasses names, Value array) {
  bool makes_mask = names & NAMED(MASK) && !array.mask;
  bool makes_sure = names & NAMED(TENSOR) && !array.by_name && array.unsure;
  array.mask |= makes_mask;
  array.unsure &= !makes_sure;
  // What rests on a name is never certain.
  if ((makes_mask || makes_sure) && array.place == PLACE_DEVICE) array.place = PLACE_LIKELY_DEVICE;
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
  // A distribution is no model, though it is called `policy`.
  if (value_is(value, KIND_ARRAY) &&
      value_is_among(
          value, SORTED(NORMAL) | SORTED(CHECKED_NORMAL) | SORTED(VALIDATES) | SORTED(UNCHECKED)))
    names &= ~NAMED(MODEL);
  if (!value_is_open(value))
    return value.kind == KIND_ARRAY ? array_with_name(names, value) : value;
  Value hinted = value_of(KIND_UNKNOWN);
  hinted.from_caller = value.from_caller;
  hinted.marks = value.marks;
  hinted.sort = value.sort;
  hinted.downloaded = value.downloaded;
  bool is_prepared = value.place == PLACE_DEVICE || value.sort == SORT_PREPARED;
  if (names & NAMED(DEVICE)) {
    hinted.kind = KIND_DEVICE;
    hinted.place = names & NAMED(HOST) ? PLACE_HOST : PLACE_LIKELY_DEVICE;
  } else if (names & NAMED(MODEL)) {
    hinted.kind = KIND_MODULE;
    hinted.by_name = true;
  } else if (names & NAMED(LOADER) && is_python(ev) && !is_prepared) {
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
  hinted.constant = value.constant;
  hinted.chosen = value.chosen;
  return hinted;
}
