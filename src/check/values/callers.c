// A function and a field have one value for all their users. Where some pass arrays and others
// numbers, as to the meters of a trainer, this tells which of the two one user gets back.
#include "check/values/evaluator.h"

enum { LARGEST_FUNCTION_SEARCHED = 20000 };

typedef struct {
  bool numbers, texts, other;
} Given;

static void add_arguments(const Evaluator *ev, const Fact *fact, Given *given) {
  const Call *call = recorded_call(ev, fact);
  given->other |= call->has_spread || call->has_keyword_spread;
  for (uint32_t i = 0; i < call->argument_count; i++) {
    Value value = ev->outputs[call->first_output + i];
    given->numbers |= value_is(value, KIND_NUMBER);
    given->texts |= value_is(value, KIND_TEXT);
    given->other |= value.kind == KIND_ARRAY || value.kind == KIND_UNKNOWN;
  }
}

static bool is_same_variable(const Fact *a, const Fact *b) {
  return a->kind == b->kind && a->name == b->name && a->link == b->link;
}

Value value_for_caller(Evaluator *ev, Value value, Fact *receiver, Fact *call) {
  Fact *code = ev->function_fact ?: ev->facts->root;
  if (!value_is(value, KIND_ARRAY) || !(value.marks & MARKED(MIXED)) ||
      fact_is_self(ev->facts, receiver) || code->size > LARGEST_FUNCTION_SEARCHED)
    return value;
  Given given = {0};
  if (call && call->link) add_arguments(ev, call, &given);
  if (receiver && receiver->kind != FACT_NAME && !receiver->link) return value;
  for (Fact *fact = code; receiver && fact < code + code->size; fact++) {
    if (fact->kind == FACT_FUNCTION && !ev->function_fact) {
      fact += fact->size - 1;  // another task's
    } else if (fact->kind == FACT_CALL && fact->link && fact[1].kind == FACT_ATTRIBUTE &&
               fact[1].size > 1 && is_same_variable(fact + 2, receiver)) {
      add_arguments(ev, fact, &given);
    }
  }
  if (given.other || !(given.numbers || given.texts)) return value;
  return value_of(given.texts ? KIND_UNKNOWN : KIND_NUMBER);
}
