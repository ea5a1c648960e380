// Gives values to the targets of assignments, declarations and loops.
#include "check/values/evaluator.h"

enum { MOST_PARTS = 16, LARGEST_FUNCTION_SEARCHED = 20000 };

Value value_with_type(Value value, Value declared) {
  if (declared.kind == KIND_UNKNOWN && (declared.nesting == 0 || value.nesting > 0)) return value;
  if (declared.unsure && value_is(value, KIND_ARRAY)) return value;
  if (value.kind == KIND_ARRAY && declared.kind == KIND_ARRAY &&
      value.nesting == declared.nesting) {
    // A type such as `np.ndarray` fixes the place; `Tensor` only makes the device likely.
    if (declared.place != PLACE_LIKELY_DEVICE || value.place == PLACE_UNKNOWN)
      value.place = declared.place;
    if (declared.place != PLACE_LIKELY_DEVICE) value.library = declared.library;
    value.unsure &= declared.unsure;
    value.mask |= declared.mask;
    return value;
  }
  bool names_place = value.kind == KIND_TEXT || value.kind == KIND_DEVICE;
  if (names_place && value.place != PLACE_UNKNOWN) return value;
  if (declared.nesting == 0 && declared.kind != KIND_ARRAY && value_is_sure_array(value))
    return value;
  if (declared.unsure && !value_is_open(value)) return value;
  declared.downloaded = value.downloaded;
  declared.constant = value.constant;
  declared.chosen = value.chosen;
  declared.marks |= value.marks;
  if (value.sort) declared.sort = value.sort;
  return declared;
}

static void assign_parts(Evaluator *ev, Fact *target, Value value, Fact *call) {
  Value part = is_python(ev) ? value_iterated(value) : value_element(value);
  // The parts of what a model returns need not all be arrays.
  if (value_is(value, KIND_ARRAY) && value.rank == RANK_UNKNOWN && value.library != LIBRARY_JAX)
    part.unsure = true;
  uint32_t position = 0;
  bool is_in_place = true;
  FOR_EACH_CHILD(name, target) {
    if (name->kind == FACT_SPREAD) value.constant = CONSTANT_UNKNOWN;
    is_in_place &= name->kind != FACT_SPREAD;
    Value field =
        is_in_place ? variable_at_position(ev, target, position, value) : value_of(KIND_NOTHING);
    Value entry = value.constant && value.nesting && value.tuple
                      ? value_entry(value, entry_at(position))
                      : part;
    if (field.kind != KIND_NOTHING) entry = field;
    Value known = call_result_part(ev, call, ++position);
    if (call && known.kind == KIND_ARRAY)
      known = value_for_caller(ev, known,
                               call[1].kind == FACT_ATTRIBUTE ? fact_first(call + 1) : NULL, call);
    if (known.from_caller && known.place != PLACE_HOST && value.kind == KIND_ARRAY)
      known.place = value.place;
    known.from_caller = value.from_caller;
    if (name->kind == FACT_SPREAD) {
      assign(ev, fact_first(name), value_list_of(part));
    } else {
      assign(ev, name, known.kind == KIND_NOTHING ? entry : known);
    }
  }
}

void assign(Evaluator *ev, Fact *target, Value value) {
  if (!target) return;
  switch (target->kind) {
    case FACT_TUPLE:
    case FACT_LIST:
      assign_parts(ev, target, value, NULL);
      break;
    case FACT_INDEX:
      assign_to_index(ev, target, value);
      break;
    case FACT_ATTRIBUTE:
      evaluate(ev, fact_first(target));
      variable_assign_member(ev, target, value);
      break;
    case FACT_OTHER:  // a pattern
      FOR_EACH_CHILD(part, target)
      assign(ev, part, part == target + 1 ? value : value_of(KIND_UNKNOWN));
      break;
    default:
      variable_write(ev, target, value);
  }
}

static bool is_never_read(Evaluator *ev, Fact *name) {
  if (!ev->function_fact || ev->function_fact->size > LARGEST_FUNCTION_SEARCHED) return false;
  FOR_EACH_IN_TREE(fact, ev->function_fact) {
    if (fact != name && fact->kind == FACT_NAME && fact->name == name->name) return false;
  }
  return true;
}

// A name with `_` in front says so itself. Otherwise only a whole array in Python counts: compilers
// warn of unused variables, and a number is often read for the wait.
static void note_if_discarded(Evaluator *ev, Fact *target, Fact *expression, Value value) {
  if (ev->events->len == 0 || !expression || (target && target->kind != FACT_NAME)) return;
  if (g_array_index(ev->events, Event, ev->events->len - 1).fact < expression) return;
  const char *name = target ? fact_name(ev->facts, target) : "_";
  bool may_be_dead = *name == '_' || (is_python(ev) && value_is(value, KIND_ARRAY));
  if (strcmp(name, "_") == 0 || (may_be_dead && is_never_read(ev, target)))
    note_unused(ev, expression);
}

static bool assign_pairwise(Evaluator *ev, Fact *target, Fact *source) {
  if (!fact_is(target, FACT_TUPLE) || !fact_is(source, FACT_TUPLE)) return false;
  size_t count = fact_child_count(source), i = 0;
  if (count != fact_child_count(target) || count > MOST_PARTS) return false;
  Value values[MOST_PARTS] = {0};
  FOR_EACH_CHILD(part, source) values[i++] = evaluate(ev, part);
  i = 0;
  FOR_EACH_CHILD(part, target) assign(ev, part, values[i++]);
  return true;
}

// In C++, assigning one container to another copies it.
static Value copy_container(Evaluator *ev, Fact *fact, Value container, Value value) {
  if (!value_is(container, KIND_ARRAY) || container.library != LIBRARY_THRUST) return value;
  note_copy(ev, fact, container, value, construct_row(ev, "[]=", container));
  return container;
}

static Value assign_from(Evaluator *ev, Fact *fact, Fact *target, Value declared) {
  Fact *source = fact_child(fact, ROLE_VALUE);
  if (assign_pairwise(ev, target, source)) return value_of(KIND_UNKNOWN);
  Value value = evaluate(ev, source);
  if (source && ev->facts->language == LANGUAGE_CUDA && target) {
    value = copy_container(
        ev, fact, declared.kind == KIND_ARRAY ? declared : variable_read(ev, target), value);
  }
  // In `let Logits(inner) = …`, the name is not the object but what that wraps.
  if (value_is(value, KIND_OBJECT) && fact->kind == FACT_DECLARE && fact_is(target, FACT_NAME) &&
      fact_named(ev->facts, fact, "unwraps"))
    value = value_of(KIND_UNKNOWN);
  value = value_with_type(value, declared);
  if (!value_bits(value)) value = value_of(KIND_UNKNOWN);
  note_if_discarded(ev, target, source, value);
  if (fact_is(target, FACT_TUPLE)) {
    assign_parts(ev, target, value, source);
  } else {
    assign(ev, target, value);
  }
  note_next_batch(ev, fact);
  return value;
}

Value evaluate_assignment(Evaluator *ev, Fact *fact) {
  Fact *target = fact_child(fact, ROLE_TARGET), *source = fact_child(fact, ROLE_VALUE);
  const char *sign = fact_name(ev->facts, fact);
  if (!*sign || *sign == '=' || !target || !source) {
    return assign_from(ev, fact, target, type_value(ev->program, fact_child(fact, ROLE_TYPE)));
  }
  Operand pair[2] = {{target, evaluate(ev, target), NULL}, {source, evaluate(ev, source), NULL}};
  Value value = apply_operator(ev, fact, sign, pair);
  value.constant = CONSTANT_UNKNOWN;
  variable_assign_member(ev, target, value);
  // In `totals[name] += loss`, what the entry began with is gone after the first turn.
  Value all = target->kind == FACT_INDEX ? variable_read(ev, target + 1) : value_of(KIND_NOTHING);
  if (all.nesting == 1 && value_is_sure_array(value)) {
    if (all.kind != KIND_ARRAY && !fact_is(fact_last(target), FACT_STRING)) all.kind = KIND_NOTHING;
    variable_add_element(ev, target + 1, all, value);
  }
  return value;
}

// In C, a declarator can make a pointer or an array of the type, and give it a value.
static void declare_in_c(Evaluator *ev, Fact *fact, Fact *declarator, Fact *type) {
  Fact *shape = declarator->kind == FACT_ASSIGN ? fact_child(declarator, ROLE_TARGET) : declarator;
  Fact *name = fact_first_name(shape);
  if (!name) return;
  Value declared = shape->kind == FACT_INDEX   ? value_array(LIBRARY_CUDA, PLACE_HOST)
                   : shape->kind == FACT_UNARY ? value_of(KIND_UNKNOWN)
                                               : type_value(ev->program, type);
  FOR_EACH_CHILD(part, declarator) {
    if (part->role == ROLE_VALUE && part != fact_child(declarator, ROLE_VALUE)) evaluate(ev, part);
  }
  assign_from(ev, declarator, name, declared);

  const ApiRow *row = type ? api_row(ev->program->api, type->tag) : NULL;
  bool is_filled = declarator->kind == FACT_ASSIGN || fact_child(fact, ROLE_PARAMETER);
  if (!row || row->effect != EFFECT_ALLOC || !is_filled || shape != name || name->start < type->end)
    return;
  bool is_reference = memchr(ev->facts->text + type->end, '&', name->start - type->end);
  Fact *source = fact_child(declarator, ROLE_VALUE);
  bool is_moved =
      fact_is(source, FACT_CALL) && fact_named(ev->facts, fact_first(source), "std.move");
  if (!is_reference && !is_moved) add_event(ev, EVENT_ALLOC, fact, CERTAINTY_KNOWN, row);
}

void evaluate_declaration(Evaluator *ev, Fact *fact) {
  Fact *type = fact_child(fact, ROLE_TYPE);
  if (ev->facts->language != LANGUAGE_CUDA) {
    assign_from(ev, fact, fact_child(fact, ROLE_TARGET), type_value(ev->program, type));
    evaluate(ev, fact_child(fact, ROLE_ELSE));
    return;
  }
  FOR_EACH_CHILD(declarator, fact) {
    if (declarator->role == ROLE_TARGET) declare_in_c(ev, fact, declarator, type);
  }
}

// The receiver and the positional arguments, in turn.
static Fact *next_operand(Fact *call, Fact *previous) {
  Fact *callee = call + 1, *after = callee + callee->size;
  if (!previous && callee->kind == FACT_ATTRIBUTE && !callee->tag) return fact_first(callee);
  Fact *next = !previous || previous < after ? after : previous + previous->size;
  return next < call + call->size && next->kind != FACT_KEYWORD ? next : NULL;
}

// `tqdm(items)`, or `sorted(table.items())`.
static bool gives_same_items(Evaluator *ev, const ApiRow *row, Fact *call, Fact *operand) {
  if (row->result == RESULT_SUBJECT) return row->effect == EFFECT_NONE;
  const ApiRow *inner = callee_row(ev, operand);
  return row->result == RESULT_ELEMENT && row_has(row, TRAIT_LIST) && fact_child_count(call) == 2 &&
         inner && row_has(inner, TRAIT_ENUMERATES);
}

// Pairs each name of the target with what `zip`, `enumerate` or `items` gives it.
static bool assign_zipped(Evaluator *ev, Fact *target, Fact *call) {
  const ApiRow *row = callee_row(ev, call);
  Fact *operand = row && fact_is(target, FACT_TUPLE) ? next_operand(call, NULL) : NULL;
  if (!operand) return false;
  if (row_has(row, TRAIT_ENUMERATES) && fact_child_count(target) == 2) {
    assign(ev, fact_first(target),
           value_of(row->result == RESULT_ELEMENT ? KIND_TEXT : KIND_NUMBER));
    if (row->result == RESULT_ELEMENT) {
      assign(ev, fact_last(target), value_each(evaluate(ev, operand)));
    } else {
      assign_each_item(ev, fact_last(target), operand);
    }
  } else if (row_has(row, TRAIT_ZIPS)) {
    FOR_EACH_CHILD(part, target) {
      assign_each_item(ev, part, operand);
      operand = operand ? next_operand(call, operand) : NULL;
    }
  } else if (gives_same_items(ev, row, call, operand)) {
    assign_each_item(ev, target, operand);
  } else {
    return false;
  }
  return true;
}

void assign_each_item(Evaluator *ev, Fact *target, Fact *collection) {
  if (assign_zipped(ev, target, collection)) return;
  Value all = evaluate(ev, collection);
  // `for batch in data.val_dataloader()`, where the callee is a library's.
  if (fact_is(collection, FACT_CALL) && value_is(all, KIND_UNKNOWN) &&
      program_classes(ev->program, collection) & NAMED(LOADER))
    all = value_with_name(ev, fact_first(collection), all);
  Value item =
      value_has_keys(all) || all.kind == KIND_NOTHING ? value_of(KIND_UNKNOWN) : value_each(all);
  item.from_caller = all.from_caller;
  assign(ev, target, item);
}

// It captures all that was matched, or parts of it. A class may pick any part.
void enter_case(Evaluator *ev, Fact *arm, Value matched) {
  FOR_EACH_CHILD(pattern, arm) {
    if (pattern->role == ROLE_CONDITION) {
      evaluate_condition(ev, pattern);
      narrow(ev, pattern, true);
    }
    if (pattern->role != ROLE_TARGET) continue;
    bool is_alone = pattern == arm + 1 && pattern < fact_last(arm) &&
                    pattern[pattern->size].role != ROLE_TARGET;
    bool takes_entries = is_alone && matched.nesting == 1 &&
                         !fact_text_contains(ev->facts, pattern, "(") &&
                         !fact_text_contains(ev->facts, pattern, "*") &&
                         !fact_text_contains(ev->facts, pattern, " as ");
    Value part = takes_entries ? value_element(matched) : value_of(KIND_UNKNOWN);
    if (pattern->kind == FACT_NAME)
      assign(ev, pattern, is_alone ? matched : value_of(KIND_UNKNOWN));
    FOR_EACH_CHILD(name, pattern) assign(ev, name, part);
  }
}
