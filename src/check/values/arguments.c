// Evaluates a call's arguments, and passes them to the slots that lead to its callees.
#include "check/values/evaluator.h"

void add_operand(Operands *operands, Operand operand) {
  if (operands->count < MOST_OPERANDS) operands->at[operands->count++] = operand;
}

// In `items.map(|item| …)`, the closure is given an item.
static Value evaluate_argument(Evaluator *ev, Fact *call, Fact *argument, const Operands *before) {
  const ApiRow *row = argument->kind == FACT_LAMBDA ? callee_row(ev, call) : NULL;
  if (row && row_has(row, TRAIT_MAPS)) {
    Value lambda = evaluate_lambda(ev, argument, variable_read(ev, fact_last(call)));
    // The row makes a list of this.
    return row_has(row, TRAIT_LIST) ? ev->lambda_result : lambda;
  }
  if (argument->kind == FACT_LAMBDA && before->count > 0 && !is_python(ev)) {
    return evaluate_lambda(ev, argument, before->at[0].value);
  }
  return evaluate(ev, argument);
}

static void evaluate_spread(Evaluator *ev, Fact *spread, const Call *call, Operands *operands) {
  Value all = evaluate(ev, fact_first(spread)), item = value_element(all);
  bool is_keywords = ev->facts->text[spread->start + 1] == '*';
  bool is_second = operands->has_spread;
  *(is_keywords ? &operands->has_keyword_spread : &operands->has_spread) = true;
  bool has_items = all.nesting > 0 && value_has_keys(all) == is_keywords;
  if (has_items) operands->spread = value_each(all);
  if (!call || !call->has_spread || is_keywords) return;
  // Only if they are all arrays does it not matter which parameter gets which.
  bool is_known =
      has_items && value_is_sure_array(item) && place_is_device(item.place) && !is_second;
  item.downloaded = item.from_caller = item.fallback = false;
  ev->outputs[call->first_output + call->argument_count] =
      is_known ? item : (Value){.marks = MARKED(VARIES)};
}

void evaluate_arguments(Evaluator *ev, Fact *fact, Operands *operands) {
  const Call *call = recorded_call(ev, fact);
  const ApiRow *row = callee_row(ev, fact);
  bool moves = row && row->effect == EFFECT_MOVE;
  uint32_t position = 0;
  Fact *forwarded_to = fact[1].tag && row_forwards(row) ? fact_child(fact, ROLE_ARGUMENT) : NULL;
  bool own = fact[1].kind == FACT_NAME || fact_is_self(ev->facts, fact_first(fact + 1));
  bool is_recursive =
      call && is_python(ev) && own &&
      program_name(ev->program, fact + 1)->hash == ev->outline->functions.at[ev->function].name;
  FOR_EACH_CHILD(argument, fact) {
    if (argument->role != ROLE_ARGUMENT) continue;
    Operand operand = {.fact = argument};
    if (argument->kind == FACT_KEYWORD && argument->size > 1) {
      operand = (Operand){.fact = argument + 1, .keyword = fact_name(ev->facts, argument)};
    }
    if (argument->kind == FACT_SPREAD) {
      evaluate_spread(ev, argument, call, operands);
      continue;
    }
    operand.value = evaluate_argument(ev, fact, operand.fact, operands);
    if (moves && (value_is_open(operand.value) || value_is(operand.value, KIND_NUMBER)) &&
        program_classes(ev->program, operand.fact) & NAMED(DEVICE_INDEX)) {
      operand.value = value_of(KIND_DEVICE);
      operand.value.place = PLACE_LIKELY_DEVICE;
      ev->grounded = operand.fact;
    }
    bool is_placed = operand.keyword || !operands->has_spread;
    if (call && call->has_spread && !is_placed)
      ev->outputs[call->first_output + call->argument_count] = (Value){.marks = MARKED(VARIES)};
    if (call && is_placed && position < call->argument_count && argument != forwarded_to) {
      Value passed = operand.value;
      passed.downloaded = passed.from_caller = passed.fallback = false;
      // What a function guesses of its own argument's parts is no news to it.
      if (is_recursive && value_is_open(passed) && !passed.constant)
        passed = value_of(KIND_NOTHING);
      // In `x = layer(x)`, what the first turn passes tells more than a guess at the later ones.
      Value *slot = &ev->outputs[call->first_output + position++];
      if (!value_is_sure_array(*slot) || !value_is_open(passed)) *slot = passed;
    }
    add_operand(operands, operand);
  }
}
