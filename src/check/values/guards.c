// Conditions that no constant decides, but one of whose outcomes needs more than chance: a setting
// that nothing is seen to choose, or data past a threshold.
#include <math.h>

#include "check/values/evaluator.h"

enum { SHORTEST_CHOICE = 3 };

static const Unlikely NEITHER = {false, false}, IF_TRUE = {true, false}, IF_FALSE = {false, true},
                      EITHER = {true, true};

static Unlikely negated_if(bool negate, Unlikely sides) {
  return negate ? (Unlikely){sides.fails, sides.holds} : sides;
}

uint16_t default_of(const Evaluator *ev, const Fact *name) {
  Fact *parameter = function_parameter(ev->function_fact, name);
  Fact *preset = parameter ? fact_child(parameter, ROLE_VALUE) : NULL;
  return preset ? constant_of_literal(ev->facts, preset) : CONSTANT_UNKNOWN;
}

// The loggers and switches of a program's own step loop are as a rule there to be used.
static bool is_in_step_loop(const Evaluator *ev) {
  const Function *function = &ev->outline->functions.at[ev->function];
  return ev->loop && function->has_step_loop &&
         (function->trains || ev->function == 0 || ev->outline->head.at->is_script);
}

bool chooses_loops_mode(const Evaluator *ev, const Fact *name) {
  return is_in_step_loop(ev) && function_parameter(ev->function_fact, name) &&
         !default_of(ev, name);
}

// It comes from outside, and nothing shows what it is.
static bool is_setting(Evaluator *ev, Fact *fact) {
  if (program_classes(ev->program, fact) & (NAMED(USUALLY_TRUE) | NAMED(TENSOR)) ||
      is_in_step_loop(ev))
    return false;
  if (fact->kind == FACT_CALL) {
    const ApiRow *row = preset_row(ev, fact);
    return row && row->source.first > 0;
  }
  Value value = variable_read(ev, fact);
  bool is_global = fact->kind == FACT_NAME && fact->link && ev->function != 0;
  if (fact->kind == FACT_ATTRIBUTE || is_global)
    return !fact->tag && !value.constant && value.kind <= KIND_NUMBER && value.nesting == 0 &&
           !program_name(ev->program, fact)->attributes;
  if (fact->kind != FACT_NAME) return false;
  return !value.chosen && !value.constant &&
         (function_parameter(ev->function_fact, fact) ||
          (value.kind <= KIND_UNKNOWN && value.nesting == 0));
}

static bool admits_none(const Evaluator *ev, Fact *parameter) {
  Fact *type = fact_child(parameter, ROLE_TYPE);
  return type && (fact_text_contains(ev->facts, type, "None") ||
                  fact_text_contains(ev->facts, type, "Optional["));
}

static Unlikely judge_none(Evaluator *ev, Fact *tested) {
  if (tested->kind != FACT_NAME || is_in_step_loop(ev)) return NEITHER;
  Value value = variable_read(ev, tested);
  if (value.constant) return NEITHER;
  bool may_be_left_out = default_of(ev, tested) == CONSTANT_NONE && !value.chosen;
  Fact *parameter = function_parameter(ev->function_fact, tested);
  bool is_required = parameter && !default_of(ev, tested);
  bool is_required_array = is_required && value.kind == KIND_ARRAY && !value.guessed;
  return (Unlikely){!may_be_left_out && !(is_required && admits_none(ev, parameter)),
                    is_setting(ev, tested) && !is_required_array};
}

// `Mode.FAST`, also with `.value` after it.
static bool is_member_of_enum(const Evaluator *ev, Fact *fact) {
  if (fact_is(fact, FACT_ATTRIBUTE) && fact_named(ev->facts, fact, "value"))
    fact = fact_first(fact);
  return fact_is(fact, FACT_ATTRIBUTE) && !fact->tag && fact_first(fact) &&
         g_ascii_isupper(*fact_name(ev->facts, fact_first(fact)));
}

static bool names_mode(Evaluator *ev, Fact *fact) {
  if (fact_is(fact, FACT_LIST) || fact_is(fact, FACT_TUPLE)) fact = fact_first(fact);
  if (!fact_is(fact, FACT_STRING) && !is_member_of_enum(ev, fact)) return false;
  return !(program_name(ev->program, fact)->classes &
           (NAMED(USUALLY_TRUE) | NAMED(GPU) | NAMED(OFF_GPU)));
}

static bool is_read_back(const Evaluator *ev, const Fact *fact) {
  for (guint i = ev->events->len; i-- > 0;) {
    const Event *event = &g_array_index(ev->events, Event, i);
    if (event->fact->end <= fact->start) break;
    if (event->kind == EVENT_DOWNLOAD && event->fact >= fact && event->fact < fact + fact->size)
      return true;
  }
  return false;
}

// Where a parameter's callers differ, its default is still the likeliest.
static Unlikely judge_equal(Evaluator *ev, Fact *condition, Fact *left, Fact *right) {
  if (right->kind == FACT_NONE) return judge_none(ev, left);
  Value usual = {.constant = default_of(ev, left)};
  uint16_t by_default =
      constant_operation("==", usual, (Value){.constant = constant_of_literal(ev->facts, right)})
          ?: constant_is_among(ev->facts, usual, right);
  if (by_default && usual.constant != CONSTANT_NONE)
    return negated_if(by_default == CONSTANT_TRUE, IF_TRUE);
  if (left->kind == FACT_STRING &&
      (function_parameter(ev->function_fact, right) || !variable_read(ev, right).nesting))
    return program_name(ev->program, left)->classes & NAMED(TENSOR) ? NEITHER : IF_TRUE;
  if (left->kind == FACT_INDEX && !is_member_of_enum(ev, right)) return NEITHER;
  if (chooses_loops_mode(ev, left)) return NEITHER;
  if (names_mode(ev, right) || is_member_of_enum(ev, left)) return EITHER;
  // Data seldom has one exact value, as in `if count == 0`.
  return right->kind == FACT_NUMBER && is_read_back(ev, condition) ? IF_TRUE : NEITHER;
}

// A literal, or a parameter's default; NaN for anything else.
static double usual_number(const Evaluator *ev, Fact *fact) {
  Fact *parameter = function_parameter(ev->function_fact, fact);
  if (parameter) fact = fact_child(parameter, ROLE_VALUE);
  return fact_is(fact, FACT_NUMBER) ? g_ascii_strtod(fact_name(ev->facts, fact), NULL) : NAN;
}

// For `above > below`, or `>=`.
static Unlikely judge_order(Evaluator *ev, Fact *condition, Fact *above, Fact *below) {
  double margin = usual_number(ev, above) - usual_number(ev, below);
  bool takes_equal = fact_name(ev->facts, condition)[1] == '=';
  if (!isnan(margin)) return negated_if(margin > 0 || (margin == 0 && takes_equal), IF_TRUE);
  // A count above 0 says only that there is work to do, and a step counter soon passes its bound.
  if (fact_named(ev->facts, below, "0") ||
      program_classes_below(ev->program, above) & NAMED(STEP_COUNTER))
    return IF_FALSE;
  if (is_read_back(ev, condition)) return EITHER;
  return is_in_step_loop(ev) || fact_named(ev->facts, below, "1") ? NEITHER : EITHER;
}

// For `and`; `or` is the same with the outcomes swapped.
static Unlikely judge_all(Evaluator *ev, Fact *condition, bool negate) {
  Unlikely all = IF_FALSE;
  FOR_EACH_CHILD(operand, condition) {
    Unlikely one = negated_if(negate, unlikely_outcomes(ev, operand));
    all = (Unlikely){all.holds || one.holds, all.fails && one.fails};
  }
  return negated_if(negate, all);
}

static Unlikely judge_operator(Evaluator *ev, Fact *condition) {
  const char *sign = fact_name(ev->facts, condition);
  if (sign_is_logical(sign))
    return judge_all(ev, condition, deciding_truth(ev, condition) == CONSTANT_TRUE);
  if (fact_child_count(condition) != 2) return NEITHER;
  Fact *left = fact_first(condition), *right = fact_last(condition);
  if (!strcmp(sign, "==") || !strcmp(sign, "is") || !strcmp(sign, "in"))
    return judge_equal(ev, condition, left, right);
  if (!strcmp(sign, "!=") || !strcmp(sign, "is not") || !strcmp(sign, "not in"))
    return negated_if(true, judge_equal(ev, condition, left, right));
  if (*sign == '>' && sign[1] != '>') return judge_order(ev, condition, left, right);
  return *sign == '<' && sign[1] != '<' ? judge_order(ev, condition, right, left) : NEITHER;
}

// The `x` of `given(x)`, where the file has `def given(value): return value is not None`.
static Fact *tested_by_helper(Evaluator *ev, Fact *call) {
  if (call->kind != FACT_CALL || call->size != 3 || call[1].kind != FACT_NAME) return NULL;
  Fact *helper = program_name(ev->program, call + 1)->definition;
  Fact *body = helper ? fact_child(helper, ROLE_BODY) : NULL;
  Fact *last = body ? fact_last(body) : NULL;
  Fact *test = fact_is(last, FACT_RETURN) ? fact_first(last) : NULL;
  bool is_test = fact_is(test, FACT_OPERATOR) && test->size == 3 &&
                 fact_named(ev->facts, test, "is not") && test[2].kind == FACT_NONE;
  return is_test ? call + 2 : NULL;
}

static Unlikely judge_in_python(Evaluator *ev, Fact *condition) {
  if (!condition) return NEITHER;
  Fact *tested = tested_by_helper(ev, condition);
  if (tested) {
    return variable_read(ev, tested).constant == CONSTANT_NONE
               ? IF_TRUE
               : negated_if(true, judge_none(ev, tested));
  }
  if (condition->kind == FACT_OPERATOR) return judge_operator(ev, condition);
  if (condition->kind == FACT_UNARY && fact_named(ev->facts, condition, "not"))
    return negated_if(true, unlikely_outcomes(ev, fact_first(condition)));
  // What is done about a mask with no, or not only, true elements is as a rule a repair.
  bool is_quantifier =
      condition->kind == FACT_CALL && is_read_back(ev, condition) &&
      (fact_named(ev->facts, condition + 1, "all") || fact_named(ev->facts, condition + 1, "any"));
  if (is_quantifier || default_of(ev, condition) == CONSTANT_TRUE) return IF_FALSE;
  return is_setting(ev, condition) ? IF_TRUE : NEITHER;
}

static bool calls_method(const Evaluator *ev, Fact *fact, const char *name) {
  return fact->kind == FACT_CALL && fact_named(ev->facts, fact_first(fact), name);
}

// In Rust, a test for an input that only some calls have, such as a prompt's image: an `Option`
// among the parameters or their fields, or in a `forward` a list that may be empty.
static Unlikely judge_in_rust(Evaluator *ev, Fact *condition) {
  if (!condition) return NEITHER;
  if (condition->kind == FACT_UNARY && ev->facts->text[condition->start] == '!')
    return negated_if(true, unlikely_outcomes(ev, fact_first(condition)));
  if (condition->kind == FACT_OPERATOR && sign_is_logical(fact_name(ev->facts, condition)))
    return judge_all(ev, condition, deciding_truth(ev, condition) == CONSTANT_TRUE);
  bool unwraps =
      condition->kind == FACT_DECLARE && (fact_text_starts(ev->facts, condition, "let Some(") ||
                                          fact_text_starts(ev->facts, condition, "let (Some("));
  Fact *tested = unwraps ? fact_child(condition, ROLE_VALUE) : condition;
  Fact *source = tested ? fact_first_name(tested) : NULL;
  if (!source || fact_is_self(ev->facts, source)) return NEITHER;
  FunctionRole role = ev->outline->functions.at[ev->function].role;
  if (calls_method(ev, condition, "is_empty"))
    return role == FUNCTION_ENTRY || role == FUNCTION_OPERATOR ? IF_FALSE : NEITHER;
  if (!function_parameter(ev->function_fact, source)) return NEITHER;
  if (unwraps || calls_method(ev, condition, "is_some")) return IF_TRUE;
  return calls_method(ev, condition, "is_none") ? IF_FALSE : NEITHER;
}

// C++ spells many in lower case, as `metric_t::mse`; `std::string::npos` and `limits<T>::max` are
// none.
static bool names_enum(const Evaluator *ev, const Fact *member) {
  if (g_ascii_isupper(ev->facts->text[member->start])) return true;
  return ev->facts->language == LANGUAGE_CUDA && !fact_text_contains(ev->facts, member, "std::") &&
         !fact_text_contains(ev->facts, member, "<");
}

// `mode == Mode::Fast`
static Unlikely judge_native_mode(Evaluator *ev, Fact *condition) {
  if (!fact_is(condition, FACT_OPERATOR) || fact_child_count(condition) != 2) return NEITHER;
  bool is_equal = fact_named(ev->facts, condition, "==");
  Fact *member = fact_last(condition);
  if ((!is_equal && !fact_named(ev->facts, condition, "!=")) || member->kind == FACT_CALL ||
      !fact_text_contains(ev->facts, member, "::") || !names_enum(ev, member) ||
      program_classes_below(ev->program, condition) & (NAMED(GPU) | NAMED(DEVICE) | NAMED(SUCCESS)))
    return NEITHER;
  return negated_if(!is_equal, IF_TRUE);
}

Unlikely unlikely_outcomes(Evaluator *ev, Fact *condition) {
  if (is_python(ev)) return judge_in_python(ev, condition);
  Unlikely mode = judge_native_mode(ev, condition);
  if (mode.holds || mode.fails || ev->facts->language != LANGUAGE_RUST) return mode;
  return judge_in_rust(ev, condition);
}

static bool is_unconditional(const Outline *outline, const Fact *fact) {
  for (int32_t at = outline_region_at(outline, fact->start); at > 0;
       at = outline->regions.at[at].parent) {
    RegionKind kind = outline->regions.at[at].kind;
    if (kind == REGION_USUAL || kind >= REGION_LIKELY) return false;
  }
  return true;
}

bool places_one_part(Evaluator *ev, Fact *condition) {
  NameClasses about_gpu = NAMED(GPU) | NAMED(ON_GPU) | NAMED(DEVICE);
  if (!is_python(ev) || program_classes_below(ev->program, condition) & about_gpu ||
      (!fact_is(condition, FACT_NAME) && !fact_is(condition, FACT_ATTRIBUTE)))
    return false;
  uint16_t truth = constant_truth(variable_read(ev, condition));
  if (truth ? truth == CONSTANT_TRUE : !is_setting(ev, condition)) return false;
  Fact *file = g_ptr_array_index(ev->program->tasks, 0);
  FOR_EACH_IN_TREE(fact, file) {
    const ApiRow *row = callee_row(ev, fact);
    bool moves_up = row && row->effect == EFFECT_MOVE &&
                    (row->result == RESULT_GPU || (fact_last(fact)->kind == FACT_STRING &&
                                                   fact_named(ev->facts, fact_last(fact), "cuda")));
    if (moves_up && is_unconditional(ev->outline, fact)) return true;
  }
  return false;
}

static uint32_t first_callee(Fact *arm) {
  Fact *body = fact_child(arm, ROLE_BODY);
  if (!body) return 0;
  FOR_EACH_IN_TREE(fact, body) {
    if (fact->kind == FACT_CALL && fact->size > 1) return fact[1].name;
  }
  return 0;
}

bool picks_function_by_mode(Evaluator *ev, Fact *first) {
  int count = 0;
  uint32_t before = 0;
  for (Fact *arm = first; fact_is(arm, FACT_IF); arm = fact_child(arm, ROLE_ELSE), count++) {
    uint32_t callee = first_callee(arm);
    // A dispatch on a type calls the same template in every arm.
    if (callee == before || !judge_native_mode(ev, fact_child(arm, ROLE_CONDITION)).holds)
      return false;
    before = callee;
  }
  return count > SHORTEST_CHOICE;
}

bool is_wide_choice(Fact *first) {
  int count = 0;
  for (Fact *arm = first; fact_is(arm, FACT_IF); arm = fact_child(arm, ROLE_ELSE)) count++;
  return count >= SHORTEST_CHOICE;
}
