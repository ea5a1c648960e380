// Finds the arguments that an API row speaks of, and decides whether the row applies.
#include "check/values/evaluator.h"

bool operand_is_named_by(const Operands *operands, int index, ArgumentRef wanted) {
  const char *keyword = operands->at[index].keyword;
  if (keyword) return wanted.keyword && strcmp(keyword, wanted.keyword) == 0;
  return index >= wanted.first && index <= wanted.last;
}

const Operand *operand_find(const Operands *operands, ArgumentRef wanted) {
  for (int i = 0; i < operands->count; i++) {
    if (operand_is_named_by(operands, i, wanted)) return &operands->at[i];
  }
  return NULL;
}

static bool is_false(const Evaluator *ev, const Operand *operand) {
  // A parameter that is only passed on, as in `non_blocking=non_blocking`.
  if (operand && operand->keyword && operand->fact->kind == FACT_NAME && is_python(ev) &&
      operand->value.from_caller &&
      (operand->value.constant ?: default_of(ev, operand->fact)) == CONSTANT_FALSE &&
      !operand->value.chosen)
    return true;
  return operand && operand->fact->kind == FACT_BOOL &&
         g_ascii_tolower(*fact_name(ev->facts, operand->fact)) == 'f';
}

// None, False and -1 are what a parameter has when it is left out.
static bool is_given(const Evaluator *ev, const Operand *operand) {
  return operand && operand->fact->kind != FACT_NONE && !is_false(ev, operand) &&
         !(operand->keyword && text_is(fact_text(ev->facts, operand->fact), "-1"));
}

static bool is_array(const Operand *operand) {
  return operand && value_is_sure_array(operand->value);
}

static bool is_on_host(const Operand *operand) {
  return operand && (operand->value.nesting > 0 || place_is_host(operand->value.place));
}

static bool arguments_contain(const Evaluator *ev, Fact *call, const char *word) {
  Fact arguments = {.start = call[1].end, .end = call->end};
  FOR_EACH_CHILD(argument, call) {
    const char *alias = argument->kind == FACT_NAME && argument->role == ROLE_ARGUMENT
                            ? ev->program->names[argument->name].import
                            : NULL;
    if (alias && strstr(alias, word)) return true;
    // `kind = cudaMemcpyDeviceToHost`
    Fact *source = is_python(ev) ? argument : variable_source(ev, argument);
    if (source != argument && source->size == 1 && fact_text_contains(ev->facts, source, word))
      return true;
  }
  return fact_text_contains(ev->facts, &arguments, word);
}

static bool receiver_is_named(Evaluator *ev, const Operands *operands, NameClasses wanted) {
  return operands->count > 0 && program_classes(ev->program, operands->at[0].fact) & wanted;
}

// Has any of the operands that the reference names one of these sorts, or this constant?
static bool any_has(const Operands *operands, ArgumentRef wanted, uint32_t sorts,
                    uint16_t constant) {
  for (int i = 0; i < operands->count; i++) {
    Value value = operands->at[i].value;
    bool is_boolean = operands->at[i].keyword || operands->at[i].fact->kind != FACT_NUMBER;
    if (operand_is_named_by(operands, i, wanted) &&
        (value_is_among(value, sorts) || (constant && value.constant == constant && is_boolean)))
      return true;
  }
  return false;
}

static bool is_listed_in(Text text, const char *words) {
  for (const char *at = words; *at; at += *at == ',') {
    size_t size = strcspn(at, ",");
    if (size == text.size && memcmp(at, text.start, size) == 0) return true;
    at += size;
  }
  return false;
}

static bool is_one_of(const Evaluator *ev, const Operand *operand, const char *constants) {
  if (!operand) return false;
  Text text = fact_text(ev->facts, operand->fact);
  if (operand->fact->kind == FACT_STRING) text = (Text){text.start + 1, MAX(text.size, 2) - 2};
  return is_listed_in(text, constants);
}

static bool is_inside(const Evaluator *ev, const char *functions) {
  Fact *name = ev->function_fact ? fact_child(function_head(ev->function_fact), ROLE_TARGET) : NULL;
  return name && is_listed_in(fact_text(ev->facts, name), functions);
}

static bool is_number(Value value) {
  return value_is(value, KIND_NUMBER);
}

static bool is_mask(Value value) {
  return value.kind == KIND_ARRAY && value.mask;
}

static bool is_matrix(Value value) {
  return value_is_sure_array(value) && value.rank == 2;
}

static bool is_surely_on_device(Value value) {
  return value_is_sure_array(value) && value.place == PLACE_DEVICE;
}

// True too if the row does not ask.
static bool any_is(const Operands *operands, ArgumentRef wanted, bool (*test)(Value)) {
  for (int i = 0; i < operands->count; i++) {
    if (operand_is_named_by(operands, i, wanted) && test(operands->at[i].value)) return true;
  }
  return !argument_is_set(wanted);
}

static bool is_pinned(const Operand *operand) {
  return operand && operand->value.pinned;
}

static bool marks_hold(const Evaluator *ev, const ApiRow *row, const Operands *operands) {
  if (argument_is_set(row->switched_on) && !any_has(operands, row->switched_on, 0, CONSTANT_TRUE))
    return false;
  if (argument_is_set(row->pinned) && !is_pinned(operand_find(operands, row->pinned))) return false;
  if (row->wanted_sorts && !any_has(operands, row->marked, row->wanted_sorts, 0)) return false;
  if (row->constants && !is_one_of(ev, operand_find(operands, row->equal), row->constants))
    return false;
  return !is_pinned(operand_find(operands, row->not_pinned)) &&
         !any_has(operands, row->not_marked, row->unwanted_sorts, 0);
}

bool row_conditions_hold(Evaluator *ev, const ApiRow *row, Fact *call, const Operands *operands) {
  if (!row->has_conditions) return true;
  if (!marks_hold(ev, row, operands)) return false;
  if (!any_is(operands, row->number, is_number) || !any_is(operands, row->mask, is_mask) ||
      !any_is(operands, row->matrix, is_matrix) ||
      !any_is(operands, row->on_device, is_surely_on_device))
    return false;
  if (row->arity >= 0 && (operands->count != row->arity || operands->has_spread)) return false;
  if (argument_is_set(row->given) && !is_given(ev, operand_find(operands, row->given)))
    return false;
  if (is_given(ev, operand_find(operands, row->absent))) return false;
  if (argument_is_set(row->switched_off) &&
      !is_false(ev, operand_find(operands, row->switched_off))) {
    return false;
  }
  if (is_false(ev, operand_find(operands, row->not_switched_off))) return false;
  if (is_on_host(operand_find(operands, row->not_on_host))) return false;
  const Operand *on_host = operand_find(operands, row->on_host);
  if (argument_is_set(row->on_host) && !(is_array(on_host) && is_on_host(on_host))) return false;
  if (argument_is_set(row->array) && !is_array(operand_find(operands, row->array))) return false;
  if (is_array(operand_find(operands, row->no_array))) return false;
  if (row->text && !arguments_contain(ev, call, row->text)) return false;
  if (row->no_text && arguments_contain(ev, call, row->no_text)) return false;
  if (row->outside && is_inside(ev, row->outside)) return false;
  return !row->receiver || receiver_is_named(ev, operands, row->receiver);
}
