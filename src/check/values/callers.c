// A function and a field have one value for all their users. Where some pass arrays and others
// numbers, as to the meters of a trainer, this tells which of the two one user gets back.
#include "check/values/evaluator.h"

typedef struct {
  bool numbers, texts, other;
} Given;

static void add_arguments(const Evaluator *ev, const Fact *fact, void *data) {
  Given *given = data;
  const Call *call = recorded_call(ev, fact);
  given->other |= call->has_spread || call->has_keyword_spread;
  for (uint32_t i = 0; i < call->argument_count; i++) {
    Value value = ev->outputs[call->first_output + i];
    given->numbers |= value_is(value, KIND_NUMBER);
    given->texts |= value_is(value, KIND_TEXT);
    given->other |= value.kind == KIND_ARRAY || value.kind == KIND_UNKNOWN;
  }
}

Value value_for_caller(Evaluator *ev, Value value, Fact *receiver, Fact *call) {
  if (!value_is(value, KIND_ARRAY) || !(value.marks & MARKED(MIXED)) ||
      fact_is_self(ev->facts, receiver) ||
      (receiver && receiver->kind != FACT_NAME && !receiver->link))
    return value;
  Given given = {0};
  if (call && call->link) add_arguments(ev, call, &given);
  if (!each_call_on(ev, receiver, add_arguments, &given)) return value;
  if (given.other || !(given.numbers || given.texts)) return value;
  return value_of(given.texts ? KIND_UNKNOWN : KIND_NUMBER);
}
