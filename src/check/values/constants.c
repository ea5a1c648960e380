// Constants, as far as they decide a branch or a size.
#include <stdlib.h>

#include "check/values/evaluator.h"

uint16_t constant_of_literal(const Facts *facts, const Fact *fact) {
  const char *text = fact_name(facts, fact);
  switch (fact->kind) {
    case FACT_NONE:
      return facts->language == LANGUAGE_PYTHON ? CONSTANT_NONE : CONSTANT_FALSE;
    case FACT_BOOL:
      return g_ascii_tolower(*text) == 't' ? CONSTANT_TRUE : CONSTANT_FALSE;
    case FACT_NUMBER: {
      char *end;
      double number = g_ascii_strtod(text, &end);
      return *end || end == text ? CONSTANT_UNKNOWN
             : number == 0       ? CONSTANT_FALSE
             : number == 1       ? CONSTANT_TRUE
                                 : CONSTANT_UNKNOWN;
    }
    case FACT_STRING:
      return *text ? FIRST_OTHER_CONSTANT + g_str_hash(text) % (UINT16_MAX - FIRST_OTHER_CONSTANT)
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

uint16_t constant_comparison(const char *sign, Value left, Value right) {
  bool is_equality = !strcmp(sign, "==") || !strcmp(sign, "is");
  bool is_inequality = !strcmp(sign, "!=") || !strcmp(sign, "is not");
  if (!left.constant || !right.constant) return CONSTANT_UNKNOWN;
  if (is_equality || is_inequality)
    return constant_if((left.constant == right.constant) == is_equality);
  bool are_numbers = MIN(left.constant, right.constant) >= CONSTANT_FALSE &&
                     MAX(left.constant, right.constant) <= CONSTANT_TRUE;
  if (!are_numbers || (*sign != '<' && *sign != '>') || sign[1] == *sign) return CONSTANT_UNKNOWN;
  if (left.constant == right.constant) return constant_if(sign[1] == '=');
  return constant_if((left.constant < right.constant) == (*sign == '<'));
}

double elements_in(const Facts *facts, Fact *shape) {
  if (shape->kind == FACT_NUMBER) {
    double number = 0;
    for (const char *c = fact_name(facts, shape); g_ascii_isdigit(*c) || *c == '_'; c++)
      number = *c == '_' ? number : 10 * number + (*c - '0');
    return number;
  }
  if (shape->kind == FACT_OPERATOR && fact_named(facts, shape, "<<") && shape->size == 3)
    return elements_in(facts, shape + 1) *
           (double)(1ULL << (int)MIN(elements_in(facts, shape + 2), 63));
  bool is_product = shape->kind == FACT_TUPLE || shape->kind == FACT_LIST ||
                    (shape->kind == FACT_OPERATOR && fact_named(facts, shape, "*"));
  double product = is_product && shape->size > 1;
  FOR_EACH_CHILD(factor, shape) product *= elements_in(facts, factor);
  return product;
}
