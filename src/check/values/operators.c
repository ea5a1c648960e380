// Operators and conditions. Python reads an array back wherever it needs a truth value.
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
  // NumPy gives way to any other library.
  if (all.library == LIBRARY_NUMPY || (place_is_device(array.place) && !place_is_device(all.place)))
    all.library = array.library;
  all.place = place_combined(all.place, array.place);
  all.rank = MAX(all.rank, array.rank);
  all.mask |= array.mask;
  return all;
}

Value array_from(const Operand *operands, int count) {
  Value all = value_of(KIND_UNKNOWN);
  bool downloaded = false, from_caller = false, has_unknown = false, is_mixed = true;
  for (int i = 0; i < count; i++) {
    Value value = operands[i].value;
    downloaded |= value.downloaded;
    from_caller |= value.from_caller && value.kind == KIND_ARRAY;
    has_unknown |= value.kind == KIND_UNKNOWN && !operands[i].keyword;
    if (value.kind != KIND_ARRAY) continue;
    is_mixed &= (value.marks & MARKED(MIXED)) != 0;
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
  all.marks = is_mixed && all.kind == KIND_ARRAY ? MARKED(MIXED) : 0;
  all.sort = all.constant = 0;
  return all;
}

bool sign_is_logical(const char *sign) {
  return !strcmp(sign, "and") || !strcmp(sign, "or") || !strcmp(sign, "&&") || !strcmp(sign, "||");
}

static bool is_comparison(const char *sign) {
  return ((*sign == '<' || *sign == '>') && sign[1] != *sign) || !strcmp(sign, "==") ||
         !strcmp(sign, "!=");
}

uint16_t deciding_truth(const Evaluator *ev, const Fact *fact) {
  return strchr("a&", *fact_name(ev->facts, fact)) ? CONSTANT_FALSE : CONSTANT_TRUE;
}

// In `isinstance(x, float) and x > 0`, the second part runs only if the first has let it.
// Returns the trail's length afterwards.
static guint narrow_by_first(Evaluator *ev, Fact *logical) {
  narrow(ev, logical + 1, deciding_truth(ev, logical) == CONSTANT_FALSE);
  return ev->trail->len;
}

static Value evaluate_logical(Evaluator *ev, Fact *fact) {
  Fact *last = fact_last(fact);
  ValueSet all = {0};
  uint16_t deciding = deciding_truth(ev, fact), constant = CONSTANT_UNKNOWN;
  bool all_pass = true;
  guint before = 0, narrowed = 0;
  FOR_EACH_CHILD(operand, fact) {
    Value value = evaluate(ev, operand);
    if (operand != last) needs_on_host(ev, "[truth]", operand, value);
    value_set_add(&all, value);
    uint16_t truth = constant_truth(value);
    if (all_pass && (truth == deciding || operand == last)) constant = value.constant;
    if (!constant && truth == CONSTANT_FALSE && deciding == CONSTANT_FALSE) constant = truth;
    all_pass &= truth == constant_negated(deciding);
    if (operand != fact + 1) continue;
    before = ev->trail->len;
    narrowed = narrow_by_first(ev, fact);
  }
  variables_retract(ev, before, narrowed);
  Value value = value_set_read(&all);
  value.constant = constant;
  return value;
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
  if (pair[0].value.sort == SORT_SENT && value_is(pair[1].value, KIND_NUMBER))
    result.unsure = false;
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
      return value_with_element(
          left, value_has_keys(left) ? value_element(right) : value_iterated(right));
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

Value evaluate_operator(Evaluator *ev, Fact *fact) {
  const char *sign = fact_name(ev->facts, fact);
  if (sign_is_logical(sign)) return evaluate_logical(ev, fact);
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
    result.constant =
        count == 2 ? constant_operation(sign, pair[0].value, pair[1].value) : CONSTANT_UNKNOWN;
    if (count == 2 && g_str_has_suffix(sign, "in")) {
      uint16_t is_in = constant_is_among(ev->facts, pair[0].value, operand);
      result.constant = *sign == 'n' ? constant_negated(is_in) : is_in;
    }
  }
  return result;
}

Value evaluate_unary(Evaluator *ev, Fact *fact) {
  const char *sign = fact_name(ev->facts, fact);
  if (strcmp(sign, "not") == 0) {
    Value truth = value_of(KIND_NUMBER);
    truth.constant = constant_negated(evaluate_condition(ev, fact_first(fact)));
    return truth;
  }
  Fact *operand = fact_first(fact);
  // The address of an element does not read it.
  if (*sign == '&' && fact_is(operand, FACT_INDEX)) operand = fact_first(operand);
  Value value = strcmp(sign, "new") == 0 ? evaluate_children(ev, fact) : evaluate(ev, operand);
  if (*sign == '*' && fact->role != ROLE_TARGET && value_is(value, KIND_ARRAY) &&
      value.sort == SORT_POINTER && needs_on_host(ev, "[element]", fact, value))
    return value_of(KIND_NUMBER);
  bool negates = ev->facts->text[fact->start] == '!';
  value.constant = negates ? constant_negated(constant_truth(value)) : CONSTANT_UNKNOWN;
  // Whoever gets a variable's address may change it, as `++` does.
  if (ev->facts->language == LANGUAGE_CUDA && !negates && fact_is(operand, FACT_NAME) &&
      value.kind == KIND_NUMBER)
    variable_write(ev, operand, value);
  bool is_host_address = (*sign == '&' && value_is(value, KIND_NUMBER)) || strcmp(sign, "new") == 0;
  if (!is_host_address) return value;
  Value address = value_array(LIBRARY_CUDA, PLACE_HOST);
  address.downloaded = value.downloaded;
  return address;
}

uint16_t evaluate_condition(Evaluator *ev, Fact *fact) {
  if (!fact_is(fact, FACT_OPERATOR) || !sign_is_logical(fact_name(ev->facts, fact))) {
    Value value = evaluate(ev, fact);
    if (fact) needs_on_host(ev, "[truth]", fact, value);
    return fact_is(fact, FACT_DECLARE) ? CONSTANT_UNKNOWN : constant_truth(value);
  }
  uint16_t deciding = deciding_truth(ev, fact);
  uint16_t all = constant_negated(deciding);
  bool is_optional = false;
  guint before = 0, narrowed = 0;
  FOR_EACH_CHILD(operand, fact) {
    int32_t region =
        all == deciding || is_optional ? outline_region_at(ev->outline, operand->start) : 0;
    if (region && ev->outline->regions.at[region].start == operand->start &&
        ev->outline->regions.at[region].end == operand->end)
      show(ev, region, all == deciding ? SHOWN_SKIPPED : SHOWN_OPTIONAL);
    uint16_t truth = evaluate_condition(ev, operand);
    is_optional |= deciding == CONSTANT_FALSE && operand->kind != FACT_OPERATOR &&
                   condition_leaning(ev, operand) == deciding;
    if (all != deciding && truth != constant_negated(deciding)) all = truth;
    if (operand != fact + 1) continue;
    before = ev->trail->len;
    narrowed = narrow_by_first(ev, fact);
  }
  variables_retract(ev, before, narrowed);
  return all;
}
