// The calls in a function or a class, by what they call. Each is gone through once, when it is
// first asked about.
#include "check/values/evaluator.h"

enum { LARGEST_INDEXED = 20000, KEY_NAME = 0, KEY_FIELD, KEY_RECEIVER };

static uint64_t key_of_receiver(const Fact *receiver) {
  return map_key(KEY_RECEIVER, (uint64_t)receiver->link << 8 | receiver->kind, receiver->name);
}

static bool is_own_field(const Evaluator *ev, Fact *fact) {
  return fact->kind == FACT_ATTRIBUTE && fact_is_self(ev->facts, fact_first(fact));
}

static void add(CallIndex *index, uint64_t key, Fact *call) {
  uint32_t *first = map_at(&index->first, key);
  VECTOR_ADD(&index->calls, ((IndexedCall){call, *first}));
  *first = index->calls.len;
}

void call_index_clear(CallIndex *index) {
  map_clear(&index->first);
  vector_clear(&index->calls);
  *index = (CallIndex){0};
}

// False if the code is too large.
static bool fill(Evaluator *ev, CallIndex *index, Fact *code) {
  if (!code || code->size > LARGEST_INDEXED) return false;
  if (index->code == code) return true;
  call_index_clear(index);
  index->code = code;
  FOR_EACH_IN_TREE(fact, code) {
    if (fact->kind == FACT_FUNCTION && code == ev->facts->root)
      fact += fact->size - 1;  // another task's
    if (fact->kind != FACT_CALL || fact->size < 2) continue;
    Fact *callee = fact + 1;
    if (code->kind == FACT_CLASS) {
      if (is_own_field(ev, callee)) add(index, map_key(KEY_FIELD, 0, callee->name), fact);
    } else if (callee->kind == FACT_NAME) {
      add(index, map_key(KEY_NAME, 0, callee->name), fact);
    } else if (fact->link && callee->kind == FACT_ATTRIBUTE && callee->size > 1) {
      add(index, key_of_receiver(callee + 1), fact);
    }
  }
  return true;
}

bool each_call_on(Evaluator *ev, const Fact *receiver, CallVisitor *visit, void *data) {
  CallIndex *index = &ev->function_calls;
  if (!fill(ev, index, ev->function_fact ?: ev->facts->root)) return false;
  if (!receiver || !index->calls.data) return true;
  const IndexedCall *calls = (const IndexedCall *)index->calls.data;
  for (uint32_t at = map_get(&index->first, key_of_receiver(receiver)); at; at = calls[at - 1].next)
    visit(ev, calls[at - 1].call, data);
  return true;
}

// The innermost class around a fact, or NULL.
static Fact *class_around(const Evaluator *ev, const Fact *inner) {
  Fact *class = NULL;
  for (Fact *at = ev->facts->root; at < inner;) {
    bool holds_it = inner < at + at->size;
    if (holds_it && at->kind == FACT_CLASS) class = at;
    at += holds_it ? 1 : at->size;
  }
  return class;
}

// In `loss = loss(x)` it has two. Any use may be a part of a tuple that is assigned.
static bool has_one_value(Fact *function, const Fact *variable) {
  int assignments = 0;
  FOR_EACH_IN_TREE(fact, function) {
    assignments += fact->kind == FACT_NAME && fact->name == variable->name && fact != variable &&
                   fact->role != ROLE_SUBJECT && fact->role != ROLE_CONDITION;
  }
  return assignments <= 1;
}

bool is_called(Evaluator *ev, Fact *variable) {
  if (!is_python(ev)) return false;
  if (is_own_field(ev, variable)) {
    return fill(ev, &ev->class_calls, class_around(ev, variable)) &&
           map_get(&ev->class_calls.first, map_key(KEY_FIELD, 0, variable->name));
  }
  return variable->kind == FACT_NAME && fill(ev, &ev->function_calls, ev->function_fact) &&
         map_get(&ev->function_calls.first, map_key(KEY_NAME, 0, variable->name)) &&
         !function_parameter(ev->function_fact, variable) &&
         has_one_value(ev->function_fact, variable);
}
