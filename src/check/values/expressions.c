// Evaluates expressions. Python reads an array back wherever it needs a truth value or some text.
#include "check/values/evaluator.h"

static Value combine_arrays(Value all, Value array) {
  if (all.kind != KIND_ARRAY) return array;
  // A guess must not outweigh what is known.
  if (all.unsure != array.unsure) {
    Value sure = all.unsure ? array : all, guess = all.unsure ? all : array;
    if (!place_is_device(sure.place) && !place_is_host(guess.place)) sure.place = PLACE_UNKNOWN;
    sure.rank = RANK_UNKNOWN;
    return sure;
  }
  if (place_is_device(array.place) && !place_is_device(all.place)) all.library = array.library;
  all.place = place_combined(all.place, array.place);
  all.rank = MAX(all.rank, array.rank);
  all.mask |= array.mask;
  return all;
}

Value array_from(const Operand *operands, int count) {
  Value all = value_of(KIND_UNKNOWN);
  bool downloaded = false, from_caller = false, has_unknown = false;
  for (int i = 0; i < count; i++) {
    Value value = operands[i].value;
    downloaded |= value.downloaded;
    from_caller |= value.from_caller && value.kind == KIND_ARRAY;
    has_unknown |= value.kind == KIND_UNKNOWN && !operands[i].keyword;
    if (value.kind != KIND_ARRAY) continue;
    if (value.some_sure) value.unsure = false;
    value.nesting = value.mapping = value.tuple = value.some_sure = value.pinned = 0;
    all = combine_arrays(all, value);
  }
  if (has_unknown && all.kind == KIND_ARRAY) {
    all.rank = RANK_UNKNOWN;
    if (place_is_host(all.place) && all.library != LIBRARY_NUMPY) all.place = PLACE_LIKELY_HOST;
  }
  all.downloaded = downloaded && !place_is_device(all.place);
  all.from_caller = from_caller;
  return all;
}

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
    if (row_has(row, TRAIT_ANY_RECEIVER) || value_is(owner, KIND_ARRAY)) break;
  }
  return row;
}

static Value evaluate_attribute(Evaluator *ev, Fact *fact) {
  Fact *subject = fact_first(fact);
  Operands operands;
  operands.at[0] = (Operand){subject, evaluate(ev, subject), NULL};
  operands.count = 1;
  operands.has_spread = operands.has_keyword_spread = false;
  Value owner = operands.at[0].value, value = variable_read(ev, fact);
  if (value.kind > KIND_UNKNOWN || value.nesting > 0) return value_with_name(ev, fact, value);
  const ApiRow *row = subject ? attribute_row(ev, fact, owner) : NULL;
  if (row) {
    if (owner.unsure && row_has(row, TRAIT_PROVES) && subject->kind == FACT_NAME) {
      operands.at[0].value.unsure = false;
      variable_write(ev, subject, operands.at[0].value);
    }
    return row_result(ev, row, &operands);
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

static Value evaluate_string(Evaluator *ev, Fact *fact) {
  Value text = value_of(KIND_TEXT);
  const char *content =
      fact->name ? fact_name(ev->facts, fact) : ev->facts->text + MIN(fact->start + 2, fact->end);
  if (strcmp(fact_name(ev->facts, fact), "cpu") == 0) text.place = PLACE_HOST;
  bool is_long_enough = fact->name || fact->end - fact->start > 7;
  if (is_long_enough && strncmp(content, "cuda", 4) == 0 && !g_ascii_isalpha(content[4]))
    text.place = PLACE_DEVICE;
  FOR_EACH_CHILD(part, fact) needs_on_host(ev, "[text]", part, evaluate(ev, part));
  return text;
}

static Value evaluate_collection(Evaluator *ev, Fact *fact) {
  Value all = value_list_of(value_of(KIND_NOTHING));
  all.mapping = fact->kind == FACT_DICT;
  all.tuple = fact->kind == FACT_TUPLE;
  FOR_EACH_CHILD(item, fact) all = value_with_element(all, evaluate(ev, item));
  return all;
}

static Value evaluate_comprehension(Evaluator *ev, Fact *fact) {
  guint outside = ev->trail->len;
  FOR_EACH_CHILD(clause, fact) {
    if (clause->kind == FACT_LOOP) {
      assign_each_item(ev, fact_child(clause, ROLE_TARGET), fact_child(clause, ROLE_VALUE));
    } else if (clause->role == ROLE_CONDITION) {
      evaluate_condition(ev, clause);
    }
  }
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
           value_with_type(given.nesting > 0 ? value_element(given) : given, type_value(type)));
  }
  Value result = evaluate(ev, fact_child(fact, ROLE_BODY));
  variables_undo(ev, outside);
  return is_python(ev) ? value_of(KIND_OBJECT) : result;
}

static bool is_logical(const char *sign) {
  return !strcmp(sign, "and") || !strcmp(sign, "or") || !strcmp(sign, "&&") || !strcmp(sign, "||");
}

static bool is_comparison(const char *sign) {
  return ((*sign == '<' || *sign == '>') && sign[1] != *sign) || !strcmp(sign, "==") ||
         !strcmp(sign, "!=");
}

static Value evaluate_logical(Evaluator *ev, Fact *fact) {
  Fact *last = fact_last(fact);
  Value result = value_of(KIND_NOTHING);
  FOR_EACH_CHILD(operand, fact) {
    Value value = evaluate(ev, operand);
    if (operand != last) needs_on_host(ev, "[truth]", operand, value);
    result = value_either(result, value);
  }
  return result;
}

static Value compare(Evaluator *ev, Fact *fact, const Operand *pair) {
  Value result = array_from(pair, 2);
  bool is_elementwise = result.kind == KIND_ARRAY;
  for (int i = 0; i < 2; i++) {
    is_elementwise &= pair[i].value.nesting == 0 && pair[i].value.kind != KIND_TEXT &&
                      pair[i].fact->kind != FACT_NONE;
  }
  if (!is_elementwise || needs_on_host(ev, "[compare]", fact, result)) return value_of(KIND_NUMBER);
  result.mask = true;
  note_gpu_work(ev, result);
  return result;
}

static Value test_membership(Evaluator *ev, Fact *fact, Value item, Value collection) {
  if (value_is(item, KIND_TEXT)) return value_of(KIND_NUMBER);
  if (collection.nesting == 0) {
    if (!value_is_open(item)) needs_on_host(ev, "[truth]", fact, collection);
  } else if (!collection.mapping && collection.kind != KIND_TEXT) {
    needs_on_host(ev, "[truth]", fact, item);
  }
  return value_of(KIND_NUMBER);
}

Value apply_operator(Evaluator *ev, Fact *fact, const char *sign, const Operand *pair) {
  Value left = pair[0].value, right = pair[1].value;
  if (left.kind == KIND_TEXT && left.nesting == 0) {
    needs_on_host(ev, *sign == '%' ? "[text]" : "[number]", pair[1].fact, right);
    return left;
  }
  if (left.nesting > 0 || right.nesting > 0) {
    if (*sign == '*' && left.nesting > 0) needs_on_host(ev, "[number]", fact, right);
    if (left.nesting > 0 && right.nesting > 0)
      return value_with_element(left, value_element(right));
    return left.nesting > 0 ? left : value_is_sure_array(left) ? left : right;
  }
  Value result = array_from(pair, 2);
  if (result.kind == KIND_ARRAY) {
    result.mask &= strchr("&|^*", *sign) && (*sign != '*' || (left.mask && right.mask));
    if (*sign == '@') result.rank = RANK_UNKNOWN;
    result.pinned = !is_python(ev) && left.pinned;
    note_gpu_work(ev, result);
  } else if (left.kind == KIND_NUMBER && right.kind == KIND_NUMBER) {
    result.kind = KIND_NUMBER;
  }
  result.fallback = left.fallback || right.fallback;
  return result;
}

static Value evaluate_operator(Evaluator *ev, Fact *fact) {
  const char *sign = fact_name(ev->facts, fact);
  if (is_logical(sign)) return evaluate_logical(ev, fact);
  Operand pair[2] = {{0}};
  Value result = value_of(KIND_UNKNOWN);
  int count = 0;
  FOR_EACH_CHILD(operand, fact) {
    pair[0] = pair[1];
    pair[1] = (Operand){operand, evaluate(ev, operand), NULL};
    if (++count < 2) continue;
    if (count > 2) needs_on_host(ev, "[truth]", fact, result);  // 0 < x < 1
    if (is_comparison(sign)) {
      result = compare(ev, fact, pair);
    } else if (g_str_has_suffix(sign, "in")) {
      result = test_membership(ev, fact, pair[0].value, pair[1].value);
    } else {
      result = g_str_has_prefix(sign, "is") ? value_of(KIND_NUMBER)
                                            : apply_operator(ev, fact, sign, pair);
    }
  }
  return result;
}

static Value evaluate_unary(Evaluator *ev, Fact *fact) {
  const char *sign = fact_name(ev->facts, fact);
  if (strcmp(sign, "not") == 0) {
    evaluate_condition(ev, fact_first(fact));
    return value_of(KIND_NUMBER);
  }
  Value value = evaluate(ev, fact_first(fact));
  bool is_host_address = (*sign == '&' && value_is(value, KIND_NUMBER)) || strcmp(sign, "new") == 0;
  if (!is_host_address) return value;
  Value address = value_array(LIBRARY_CUDA, PLACE_HOST);
  address.downloaded = value.downloaded;
  return address;
}

void evaluate_condition(Evaluator *ev, Fact *fact) {
  if (fact_is(fact, FACT_OPERATOR) && is_logical(fact_name(ev->facts, fact))) {
    FOR_EACH_CHILD(operand, fact) evaluate_condition(ev, operand);
  } else if (fact) {
    needs_on_host(ev, "[truth]", fact, evaluate(ev, fact));
  }
}

Value evaluate_children(Evaluator *ev, Fact *fact) {
  FOR_EACH_CHILD(child, fact) evaluate(ev, child);
  return value_of(KIND_UNKNOWN);
}

Value evaluate(Evaluator *ev, Fact *fact) {
  if (!fact) return value_of(KIND_NOTHING);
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
      return value_element(evaluate(ev, fact_first(fact)));
    case FACT_SLICE:
      evaluate_children(ev, fact);
      return value_list_of(value_of(KIND_NUMBER));
    case FACT_LAMBDA:
      return evaluate_lambda(ev, fact, value_of(KIND_UNKNOWN));
    default:
      return evaluate_statement(ev, fact);
  }
}
