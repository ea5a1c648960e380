// Evaluates names, attributes and literals, and hands the other expressions on.
#include "check/values/evaluator.h"

static Value evaluate_constant(Evaluator *ev, Fact *fact) {
  const ApiRow *row = api_row(ev->program->api, fact->tag);
  // Only a borrowed `&Device::Cpu` is being used; a bare one is more often compared with.
  if (row->effect == EFFECT_CPU_DEVICE && is_borrowed(ev->facts, fact)) {
    add_event(ev, EVENT_ON_CPU, fact, CERTAINTY_LIKELY, row);
  }
  return api_wrap_result(row, api_fixed_value(row, ev->program->array_library));
}

static const ApiRow *attribute_row(Evaluator *ev, Fact *fact, Value owner) {
  const ApiRow *row = program_name(ev->program, fact)->attributes;
  for (; row; row = program_usable_row(ev->program, row->next)) {
    bool is_its_own = row->library == owner.library || row->library == LIBRARY_ARRAYS;
    if (row_has(row, TRAIT_ANY_RECEIVER) || (value_is(owner, KIND_ARRAY) && is_its_own)) break;
  }
  return row;
}

Value leaf_of_tree(Evaluator *ev, Value owner, Fact *key) {
  bool is_tree = value_is(owner, KIND_ARRAY) && owner.library == LIBRARY_JAX &&
                 (owner.unsure ? owner.place == PLACE_DEVICE : place_is_device(owner.place));
  if (!is_tree || program_name(ev->program, key)->classes & NAMED(PLAIN))
    return value_of(KIND_NOTHING);
  Value leaf = value_array(LIBRARY_JAX, PLACE_LIKELY_DEVICE);
  leaf.from_caller = owner.from_caller;
  return leaf;
}

static Value evaluate_attribute(Evaluator *ev, Fact *fact) {
  Fact *subject = fact_first(fact);
  Operands operands;
  operands.at[0] = (Operand){subject, evaluate(ev, subject), NULL};
  operands.count = 1;
  operands.has_spread = operands.has_keyword_spread = false;
  operands.spread = value_of(KIND_NOTHING);
  Value owner = operands.at[0].value, value = variable_read(ev, fact);
  if (!value.constant && value.kind <= KIND_UNKNOWN)
    value.constant = hyperparameter_default(ev, fact);
  if (value.kind > KIND_UNKNOWN || value.nesting > 0 ||
      (value.constant && !value_is_sure_array(owner)))
    return value_with_name(ev, fact, value_for_caller(ev, value, subject, NULL));
  const ApiRow *row = subject ? attribute_row(ev, fact, owner) : NULL;
  if (row) {
    if (owner.unsure && row_has(row, TRAIT_PROVES) && subject->kind == FACT_NAME) {
      operands.at[0].value.unsure = false;
      variable_write(ev, subject, operands.at[0].value);
    }
    value = row_result(ev, row, &operands);
    value.constant = CONSTANT_UNKNOWN;
    value.unsure |= row->result == RESULT_ARRAY && operands.at[0].value.unsure;
    return value;
  }
  value = leaf_of_tree(ev, owner, fact);
  if (value.kind == KIND_ARRAY) return value;
  // A frame's columns and indexers are on the host, as it is.
  if (value_is_sure_array(owner) && owner.library == LIBRARY_NUMPY)
    return value_array(LIBRARY_NUMPY, owner.place);
  // So are a batch's fields.
  if (value_is(owner, KIND_ARRAY) && owner.unsure && owner.place == PLACE_LIKELY_HOST &&
      owner.library == LIBRARY_TORCH &&
      !(program_name(ev->program, fact)->classes & NAMED(PLAIN))) {
    value = value_array(LIBRARY_TORCH, PLACE_LIKELY_HOST);
    value.unsure = true;
    return value_with_name(ev, fact, value);
  }
  // What a model returns is often a record of arrays.
  value = value_unknown_from(owner);
  value.from_caller = !is_python(ev) && owner.from_caller;
  if (value_is(owner, KIND_ARRAY) && is_python(ev) &&
      program_name(ev->program, fact)->classes & NAMED(TENSOR)) {
    value = value_array(owner.library, owner.place);
    value.from_caller = owner.from_caller;
  }
  return value_with_name(ev, fact, value);
}

// As a device, or as a type of tensor such as "torch.FloatTensor".
static Place place_in_text(const Facts *facts, const Fact *fact) {
  const char *name = fact_name(facts, fact);
  if (strcmp(name, "cpu") == 0 || g_str_has_prefix(name, "cpu:")) return PLACE_HOST;
  // It holds no data, so nothing is copied to it or from it.
  if (strcmp(name, "meta") == 0) return PLACE_LIKELY_HOST;
  if (g_str_has_prefix(name, "torch.") && g_str_has_suffix(name, "Tensor") &&
      strcmp(name, "torch.Tensor") != 0)
    return g_str_has_prefix(name, "torch.cuda.") ? PLACE_DEVICE : PLACE_HOST;
  const char *content = fact->name ? name : facts->text + MIN(fact->start + 2, fact->end);
  bool is_long_enough = fact->name || fact->end - fact->start > 7;
  return is_long_enough && strncmp(content, "cuda", 4) == 0 && !g_ascii_isalpha(content[4]) &&
                 content[4] != '_'
             ? PLACE_DEVICE
             : PLACE_UNKNOWN;
}

static Value evaluate_string(Evaluator *ev, Fact *fact) {
  Value text = value_of(KIND_TEXT);
  text.place = place_in_text(ev->facts, fact);
  FOR_EACH_CHILD(part, fact) needs_on_host(ev, "[text]", part, evaluate(ev, part));
  return text;
}

static Value evaluate_collection(Evaluator *ev, Fact *fact) {
  ValueSet items = {0};
  Fact *length = fact_child(fact, ROLE_CONDITION);  // in `vec![x; length]`
  bool is_fixed = fact->size > 1;
  EntryKey others = 0;
  size_t position = 0;
  FOR_EACH_CHILD(item, fact) {
    if (item->role == ROLE_KEY && item->kind == FACT_STRING) continue;
    Value value = evaluate(ev, item);
    is_fixed &= item->kind != FACT_SPREAD;
    if (item == length || item->role == ROLE_KEY) continue;
    value_set_add(&items, value);
    others |= literal_entry_if_other(ev, fact, item, position++, value);
  }
  Value all = value_set_read_elements(&items);
  all.mapping = fact->kind == FACT_DICT;
  all.tuple = fact->kind == FACT_TUPLE;
  all.marks |= length ? size_marks(ev, length) : is_fixed ? MARKED(FEW) : 0;
  return value_with_entries(ev, all, others);
}

// `*table` gives its keys, and `**table` its entries.
static Value evaluate_spread(Evaluator *ev, Fact *fact) {
  Value all = evaluate(ev, fact_first(fact));
  return fact_text_starts(ev->facts, fact, "**") ? value_element(all) : value_iterated(all);
}

static Value evaluate_comprehension(Evaluator *ev, Fact *fact) {
  guint outside = ev->trail->len;
  FOR_EACH_CHILD(clause, fact) {
    if (clause->kind == FACT_LOOP) {
      assign_each_item(ev, fact_child(clause, ROLE_TARGET), fact_child(clause, ROLE_VALUE));
    } else if (clause->role == ROLE_CONDITION) {
      evaluate_condition(ev, clause);
      narrow(ev, clause, true);
    }
  }
  evaluate(ev, fact_child(fact, ROLE_KEY));
  Value all = value_list_of(evaluate(ev, fact_child(fact, ROLE_VALUE)));
  all.mapping = fact->name != 0;
  variables_undo(ev, outside);
  return all;
}

Value evaluate_lambda(Evaluator *ev, Fact *fact, Value given) {
  guint outside = ev->trail->len;
  FOR_EACH_CHILD(parameter, fact) {
    if (parameter->role != ROLE_PARAMETER) continue;
    Fact *type = fact_child(parameter, ROLE_TYPE);
    Fact *target = parameter->kind == FACT_DECLARE ? fact_child(parameter, ROLE_TARGET) : parameter;
    assign(ev, target,
           value_with_type(given.nesting > 0 ? value_element(given) : given,
                           type_value(ev->program, type)));
  }
  Value result = evaluate(ev, fact_child(fact, ROLE_BODY));
  variables_undo(ev, outside);
  ev->lambda_result = result;
  return is_python(ev) ? value_of(KIND_OBJECT) : result;
}

Value evaluate_aside(Evaluator *ev, Fact *fact) {
  enum { LARGEST_EVALUATED_TWICE = 32 };
  if (fact->size > LARGEST_EVALUATED_TWICE) return value_of(KIND_UNKNOWN);
  bool was_rehearsal = ev->is_rehearsal;
  ev->is_rehearsal = true;
  Value value = evaluate(ev, fact);
  ev->is_rehearsal = was_rehearsal;
  return value;
}

Value evaluate_children(Evaluator *ev, Fact *fact) {
  FOR_EACH_CHILD(child, fact) evaluate(ev, child);
  return value_of(KIND_UNKNOWN);
}

static Value evaluate_by_kind(Evaluator *ev, Fact *fact) {
  switch (fact->kind) {
    case FACT_NAME:
      return fact->tag ? evaluate_constant(ev, fact)
                       : value_with_name(ev, fact, variable_read(ev, fact));
    case FACT_ATTRIBUTE:
      return fact->tag ? evaluate_constant(ev, fact) : evaluate_attribute(ev, fact);
    case FACT_NUMBER:
    case FACT_BOOL:
      return value_of(KIND_NUMBER);
    case FACT_NONE:
      return value_of(KIND_NOTHING);
    case FACT_STRING:
      return evaluate_string(ev, fact);
    case FACT_CALL:
      return evaluate_call(ev, fact);
    case FACT_INDEX:
      return evaluate_index(ev, fact);
    case FACT_OPERATOR:
      return evaluate_operator(ev, fact);
    case FACT_UNARY:
      return evaluate_unary(ev, fact);
    case FACT_LIST:
    case FACT_TUPLE:
    case FACT_DICT:
      return evaluate_collection(ev, fact);
    case FACT_COMPREHENSION:
      return evaluate_comprehension(ev, fact);
    case FACT_SPREAD:
      return evaluate_spread(ev, fact);
    case FACT_SLICE:
      evaluate_children(ev, fact);
      return value_list_of(value_of(KIND_NUMBER));
    case FACT_LAMBDA:
      return evaluate_lambda(ev, fact, value_of(KIND_UNKNOWN));
    default:
      return evaluate_statement(ev, fact);
  }
}

static Value evaluate_observed(Evaluator *ev, Fact *fact) {
  Value value = evaluate_by_kind(ev, fact);
  if (!ev->is_rehearsal && (fact->kind < FACT_BLOCK || fact->kind == FACT_IF))
    g_array_append_val(ev->observed, ((Observation){fact, value, false}));
  return value;
}

// What is made from a grounded value is one too, as long as it may be on the device.
static void ground(Evaluator *ev, Fact *fact, Value *value) {
  bool may_be_there = value->kind != KIND_NOTHING && value->kind != KIND_NUMBER &&
                      value->kind != KIND_OBJECT && !place_is_host(value->place) &&
                      (value->kind != KIND_TEXT || value->place);
  bool is_source = value->place == PLACE_DEVICE || value->kind == KIND_MODULE ||
                   (value->kind == KIND_DEVICE && !value->from_caller) ||
                   (fact->kind == FACT_ATTRIBUTE && value->kind == KIND_UNKNOWN &&
                    fact_is_self(ev->facts, fact_first(fact)));
  bool has_part = ev->grounded && ev->grounded >= fact && ev->grounded < fact + fact->size;
  // A field that holds arrays of several places says nothing of this object's.
  bool is_mixed =
      fact->kind == FACT_ATTRIBUTE && value->kind == KIND_ARRAY && value->place == PLACE_UNKNOWN;
  value->grounded = may_be_there && ((value->grounded && !is_mixed) || is_source || has_part);
  if (value->grounded) ev->grounded = fact;
  ev->minds_devices |= value->kind == KIND_DEVICE && place_is_device(value->place);
}

Value evaluate(Evaluator *ev, Fact *fact) {
  if (!fact) return value_of(KIND_NOTHING);
  Value value = ev->observed ? evaluate_observed(ev, fact) : evaluate_by_kind(ev, fact);
  // Anything else that is made from a constant is not that constant.
  if (fact->kind >= FACT_NUMBER && fact->kind <= FACT_NONE) {
    value.constant = constant_of_literal(ev->facts, fact);
    value.chosen = constant_truth(value) == CONSTANT_TRUE;
  } else if (fact->kind == FACT_INDEX) {
    value.constant = CONSTANT_UNKNOWN;
  }
  ground(ev, fact, &value);
  if (value.kind == KIND_ARRAY && !place_is_host(value.place)) ev->library = value.library;
  return value;
}
