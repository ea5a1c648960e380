// Options: their defaults, and which way a condition on one goes where its value is not known.
#include "check/values/evaluator.h"

static const Operand *keyword_operand(const Operands *operands, const char *keyword) {
  return operand_find(operands, (ArgumentRef){-1, -1, keyword});
}

static uint16_t option_default(Evaluator *ev, const ApiRow *row, const Operands *operands) {
  const Operand *given = operand_find(operands, row->source);
  const Operand *action = keyword_operand(operands, "action");
  if (operands->has_keyword_spread || keyword_operand(operands, "required")) return 0;
  if (given) {
    bool is_converted = given->fact->kind == FACT_STRING && keyword_operand(operands, "type") &&
                        !fact_named(ev->facts, keyword_operand(operands, "type")->fact, "str");
    return is_converted ? CONSTANT_UNKNOWN : given->value.constant;
  }
  if (!action) return CONSTANT_NONE;
  if (fact_named(ev->facts, action->fact, "store_true")) return CONSTANT_FALSE;
  return fact_named(ev->facts, action->fact, "store_false") ? CONSTANT_TRUE : CONSTANT_UNKNOWN;
}

void declare_option(Evaluator *ev, const ApiRow *row, const Operands *operands) {
  Value value = value_of(KIND_UNKNOWN);
  value.constant = option_default(ev, row, operands);
  value.chosen = constant_truth(value) == CONSTANT_TRUE;
  for (int i = 0; i < operands->count; i++) {
    if (operands->at[i].fact->kind == FACT_STRING) variable_write(ev, operands->at[i].fact, value);
  }
}

const ApiRow *preset_row(Evaluator *ev, Fact *call) {
  const ApiRow *row = is_python(ev) ? callee_row(ev, call) : NULL;
  while (row && !row_has(row, TRAIT_PRESET)) row = row->next;
  return row;
}

bool defaults_to_flag(Evaluator *ev, Fact *call, const Operands *operands) {
  const ApiRow *row = preset_row(ev, call);
  const Operand *preset = row ? operand_find(operands, row->source) : NULL;
  return preset && preset->fact->kind == FACT_BOOL;
}

uint16_t preset_constant(Evaluator *ev, Fact *call, const Operands *operands) {
  const ApiRow *row = preset_row(ev, call);
  if (!row) return CONSTANT_UNKNOWN;
  const Operand *preset = operand_find(operands, row->source);
  uint16_t constant = preset ? preset->value.constant : CONSTANT_UNKNOWN;
  if (row->source.first == 0) return constant;
  if (operands->count < row->source.first) return CONSTANT_UNKNOWN;
  Fact *key = operands->at[row->source.first - 1].fact;
  if (key->kind != FACT_STRING) return CONSTANT_UNKNOWN;
  if (row->source.first == 1) return preset ? constant : CONSTANT_NONE;
  Value stored = variable_read(ev, key);
  if (value_bits(stored)) return stored.constant;
  // What is looked up with None for a default is more often data than an option.
  bool holds_data = operands->at[0].value.kind == KIND_ARRAY && !operands->at[0].value.guessed;
  return constant == CONSTANT_NONE || holds_data ? CONSTANT_UNKNOWN : constant;
}

uint16_t hyperparameter_default(Evaluator *ev, Fact *member) {
  Fact *saved = fact_first(member);
  if (!fact_is(saved, FACT_ATTRIBUTE) || !fact_is_self(ev->facts, fact_first(saved)) ||
      !fact_named(ev->facts, saved, "hparams"))
    return CONSTANT_UNKNOWN;
  const Function *functions = ev->outline->functions.at;
  for (size_t task = 0; task < ev->outline->tasks.count; task++) {
    const Function *function = &functions[ev->outline->tasks.at[task].function];
    if (!function->is_constructor || function->class != functions[ev->function].class) continue;
    FOR_EACH_CHILD(parameter, function_head(g_ptr_array_index(ev->program->tasks, task))) {
      Fact *preset = parameter->role == ROLE_PARAMETER ? fact_child(parameter, ROLE_VALUE) : NULL;
      Fact *name = preset ? fact_first_name(parameter) : NULL;
      if (name && name->name == member->name) return constant_of_literal(ev->facts, preset);
    }
  }
  return CONSTANT_UNKNOWN;
}

Value value_as_usual(Value joined, Value usual) {
  joined.constant = usual.constant;
  joined.chosen = usual.chosen || (!usual.constant && usual.kind > KIND_TEXT);
  return joined;
}

// A member, or an entry under a fixed key, that no library's table describes.
static bool is_option(Evaluator *ev, Fact *fact) {
  bool is_entry = fact_is(fact, FACT_INDEX) && fact_is(fact_last(fact), FACT_STRING);
  if (!is_entry && (!fact_is(fact, FACT_ATTRIBUTE) || fact->tag)) return false;
  const NameInfo *name = program_name(ev->program, is_entry ? fact_last(fact) : fact);
  if (name->classes & (NAMED(USUALLY_TRUE) | NAMED(RARELY_FALSE)) || name->attributes) return false;
  if (is_entry) return variable_read(ev, fact_first(fact)).kind != KIND_ARRAY;
  return !variable_read(ev, fact).constant;
}

static bool is_unset_option(Evaluator *ev, Fact *fact) {
  return is_option(ev, fact) && !variable_read(ev, fact).chosen;
}

static uint16_t comparison_leaning(Evaluator *ev, const char *sign, Fact *left, Fact *right) {
  uint16_t if_equal = CONSTANT_UNKNOWN;
  if (right->kind == FACT_NONE && is_python(ev) && left->kind == FACT_ATTRIBUTE &&
      is_unset_option(ev, left)) {
    if_equal = CONSTANT_TRUE;
  } else if (right->kind == FACT_STRING ||
             (g_str_has_suffix(sign, "in") && fact_is(fact_first(right), FACT_STRING))) {
    bool is_named =
        left->kind == FACT_NAME && !variable_read(ev, left).chosen && !chooses_loops_mode(ev, left);
    bool is_mode = program_name(ev->program, right)->classes & NAMED(USUALLY_TRUE) ||
                   fact_text_contains(ev->facts, right, "cuda");
    if (!is_mode && (is_named || is_option(ev, left))) if_equal = CONSTANT_FALSE;
  } else if (left->kind == FACT_STRING && g_str_has_suffix(sign, "in") &&
             variable_read(ev, right).nesting == 0 &&
             !(program_name(ev->program, left)->classes & NAMED(TENSOR))) {
    if_equal = CONSTANT_FALSE;
  }
  if (!strcmp(sign, "==") || !strcmp(sign, "is") || !strcmp(sign, "in")) return if_equal;
  if (!strcmp(sign, "!=") || !strcmp(sign, "is not") || !strcmp(sign, "not in"))
    return constant_negated(if_equal);
  bool is_amount = !strcmp(sign, ">") && right->kind == FACT_NUMBER &&
                   fact_is(left, FACT_ATTRIBUTE) && is_unset_option(ev, left) &&
                   variable_read(ev, left).kind != KIND_ARRAY;
  return is_amount ? CONSTANT_FALSE : CONSTANT_UNKNOWN;
}

uint16_t condition_leaning(Evaluator *ev, Fact *condition) {
  if (!condition) return CONSTANT_UNKNOWN;
  const char *sign = fact_name(ev->facts, condition);
  if (condition->kind == FACT_UNARY &&
      (!strcmp(sign, "not") || ev->facts->text[condition->start] == '!'))
    return constant_negated(condition_leaning(ev, fact_first(condition)));
  if (condition->kind == FACT_NAME && ev->host_switch && condition->name == ev->host_switch)
    return CONSTANT_FALSE;
  if (condition->kind != FACT_OPERATOR) {
    return is_unset_option(ev, condition) ? CONSTANT_FALSE
                                          : constant_truth(variable_read(ev, condition));
  }
  if (!sign_is_logical(sign)) {
    return fact_child_count(condition) == 2
               ? comparison_leaning(ev, sign, fact_first(condition), fact_last(condition))
               : CONSTANT_UNKNOWN;
  }
  uint16_t deciding = deciding_truth(ev, condition), all = constant_negated(deciding);
  FOR_EACH_CHILD(operand, condition) {
    uint16_t leaning = condition_leaning(ev, operand);
    if (all != deciding && leaning != constant_negated(deciding)) all = leaning;
  }
  return all;
}

bool is_unset_flag(Evaluator *ev, Fact *fact) {
  if (!fact_is(fact, FACT_NAME)) return is_unset_option(ev, fact);
  Value value = variable_read(ev, fact);
  bool is_outside =
      ev->program->names[fact->name].import || function_parameter(ev->function_fact, fact);
  return is_outside && !value.chosen && !value.constant && default_of(ev, fact) != CONSTANT_TRUE &&
         (value.kind <= KIND_NUMBER || value.guessed) && value.nesting == 0;
}

uint16_t setting_leaning(Evaluator *ev, Fact *condition) {
  NameClasses about_gpu = NAMED(GPU) | NAMED(ON_GPU) | NAMED(DEVICE);
  if (!is_python(ev) || !condition) return CONSTANT_UNKNOWN;
  if (condition->kind == FACT_UNARY && fact_named(ev->facts, condition, "not"))
    return constant_negated(setting_leaning(ev, fact_first(condition)));
  return is_unset_flag(ev, condition) &&
                 !(program_classes_below(ev->program, condition) & about_gpu)
             ? CONSTANT_FALSE
             : CONSTANT_UNKNOWN;
}
