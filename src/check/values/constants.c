// Constants, as far as they decide a branch or a size.

#include "check/values/evaluator.h"

static uint16_t constant_of_number(double number) {
  if (number < 0 || number >= 0x1p63 || number != (double)(uint64_t)number) return CONSTANT_UNKNOWN;
  if (number < FIRST_POWER_CONSTANT - CONSTANT_FALSE) return CONSTANT_FALSE + (uint16_t)number;
  return FIRST_POWER_CONSTANT + g_bit_storage((uint64_t)number) - 1;
}

// -1 for what is no number.
static double number_of(uint16_t constant) {
  if (constant < CONSTANT_FALSE || constant >= FIRST_TEXT_CONSTANT) return -1;
  return constant < FIRST_POWER_CONSTANT ? constant - CONSTANT_FALSE
                                         : (double)(1ULL << (constant - FIRST_POWER_CONSTANT));
}

static uint16_t constant_of_digits(const char *text) {
  char digits[32], *end = digits;
  for (; *text && end < digits + sizeof digits - 1; text++) {
    if (*text != '_') *end++ = *text;
  }
  *end = '\0';
  double number = g_ascii_strtod(digits, &end);
  return end == digits || !g_ascii_isdigit(*digits) || (*end && !strchr("uUiIlLf", *end))
             ? CONSTANT_UNKNOWN
             : constant_of_number(number);
}

uint16_t constant_of_literal(const Facts *facts, const Fact *fact) {
  const char *text = fact_name(facts, fact);
  switch (fact->kind) {
    case FACT_NONE:
      return facts->language == LANGUAGE_PYTHON ? CONSTANT_NONE : CONSTANT_FALSE;
    case FACT_BOOL:
      return g_ascii_tolower(*text) == 't' ? CONSTANT_TRUE : CONSTANT_FALSE;
    case FACT_NUMBER:
      return constant_of_digits(text);
    case FACT_STRING:
      return *text ? FIRST_TEXT_CONSTANT + g_str_hash(text) % (UINT16_MAX - FIRST_TEXT_CONSTANT)
                   : CONSTANT_UNKNOWN;
    default:
      return CONSTANT_UNKNOWN;
  }
}

static uint16_t constant_if(bool holds) {
  return holds ? CONSTANT_TRUE : CONSTANT_FALSE;
}

uint16_t constant_truth(Value value) {
  return value.constant ? constant_if(value.constant > CONSTANT_FALSE) : CONSTANT_UNKNOWN;
}

uint16_t constant_negated(uint16_t truth) {
  return truth ? constant_if(truth == CONSTANT_FALSE) : CONSTANT_UNKNOWN;
}

static bool is_exact(uint16_t constant) {
  return constant && (constant < FIRST_POWER_CONSTANT || constant >= FIRST_TEXT_CONSTANT);
}

uint16_t constant_operation(const char *sign, Value left, Value right) {
  double a = number_of(left.constant), b = number_of(right.constant);
  bool are_numbers = a >= 0 && b >= 0;
  if (are_numbers && !strcmp(sign, "*")) return constant_of_number(a * b);
  if (are_numbers && !strcmp(sign, "<<") && b < 64)
    return constant_of_number(a * (double)(1ULL << (int)b));
  if (!is_exact(left.constant) || !is_exact(right.constant)) return CONSTANT_UNKNOWN;
  bool is_same = left.constant == right.constant;
  if (!strcmp(sign, "==") || !strcmp(sign, "is")) return constant_if(is_same);
  if (!strcmp(sign, "!=") || !strcmp(sign, "is not")) return constant_if(!is_same);
  if (!are_numbers || (*sign != '<' && *sign != '>') || sign[1] == *sign) return CONSTANT_UNKNOWN;
  return constant_if(is_same ? sign[1] == '=' : (a < b) == (*sign == '<'));
}

uint16_t constant_is_among(const Facts *facts, Value item, Fact *literals) {
  if (!is_exact(item.constant) || (literals->kind != FACT_LIST && literals->kind != FACT_TUPLE))
    return CONSTANT_UNKNOWN;
  uint16_t truth = CONSTANT_FALSE;
  FOR_EACH_CHILD(literal, literals) {
    uint16_t constant = constant_of_literal(facts, literal);
    if (constant == item.constant) return CONSTANT_TRUE;
    if (!is_exact(constant)) truth = CONSTANT_UNKNOWN;
  }
  return truth;
}

uint16_t size_marks(Evaluator *ev, Fact *shape) {
  // An asynchronous upload from pageable memory waits only above this: docs/check.md.
  enum { MOST_QUEUED_FLOATS = (1 << 20) / sizeof(float) };
  bool was_rehearsal = ev->is_rehearsal,
       is_product = shape->kind == FACT_TUPLE || shape->kind == FACT_LIST;
  double elements = 1;
  bool is_known = true;
  ev->is_rehearsal = true;
  for (Fact *size = shape + is_product; size < shape + shape->size; size += size->size) {
    enum { LARGEST_SIZE = 16 };
    double number = size->size <= LARGEST_SIZE ? number_of(evaluate(ev, size).constant) : -1;
    is_known &= number >= 0;
    if (number >= 0) elements *= number;
  }
  ev->is_rehearsal = was_rehearsal;
  return elements > MOST_QUEUED_FLOATS ? MARKED(MANY) : is_known ? MARKED(FEW) : 0;
}

// An object's own field is more often its state, as in `not self.cache or step % 50 == 0`.
static bool is_on_by_default(Evaluator *ev, Fact *flag) {
  bool is_negated = flag->kind == FACT_UNARY && fact_named(ev->facts, flag, "not");
  if (is_negated) flag = fact_first(flag);
  if (!flag) return false;
  uint16_t truth = constant_truth(variable_read(ev, flag));
  if (truth) return (truth == CONSTANT_FALSE) == is_negated;
  return is_negated && is_unset_flag(ev, flag) && !fact_is_self(ev->facts, fact_first_name(flag));
}

static bool tests_period(const Evaluator *ev, Fact *test) {
  return test->kind == FACT_OPERATOR && fact_named(ev->facts, test, "==") &&
         fact_is(fact_first(test), FACT_OPERATOR) && fact_named(ev->facts, fact_first(test), "%");
}

bool passes_every_step(Evaluator *ev, Fact *condition) {
  if (!fact_is(condition, FACT_OPERATOR) || fact_child_count(condition) != 2) return false;
  Fact *left = fact_first(condition), *right = fact_last(condition);
  if (fact_named(ev->facts, condition, "or"))
    return (is_on_by_default(ev, left) && tests_period(ev, right)) ||
           (is_on_by_default(ev, right) && tests_period(ev, left));
  if (fact_named(ev->facts, condition, "and"))
    return program_classes(ev->program, right) & NAMED(USUALLY_TRUE) && passes_every_step(ev, left);
  return tests_period(ev, condition) && fact_named(ev->facts, right, "0") &&
         number_of(variable_read(ev, fact_last(left)).constant) == 1;
}
