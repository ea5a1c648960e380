#include "check/outline/fills.h"

enum { FURTHEST_LOOK = 2000 };

// Does the condition read this place, and does the place outlive the call?
static bool tests_lasting_place(const Test *test, Fact *condition, Fact *place) {
  while (fact_is(place, FACT_INDEX) || fact_is(place, FACT_UNARY)) place = fact_first(place);
  // `self.is_ready.data`
  if (fact_is(place, FACT_ATTRIBUTE) && fact_is(fact_first(place), FACT_ATTRIBUTE) &&
      fact_named(test->builder->facts, place, "data"))
    place = fact_first(place);
  if (!place || place->name == 0 || fact_is_self(test->builder->facts, place)) return false;
  if (function_parameter(test->scope->function_fact, place)) return false;
  FOR_EACH_IN_TREE(fact, condition) {
    if (fact->name == place->name && fact->kind != FACT_NUMBER) return true;
  }
  return false;
}

static bool call_fills(const Test *test, Fact *condition, Fact *call) {
  NameClasses names = program_classes(test->builder->program, call);
  bool is_own_method = call->size > 2 && fact_is_self(test->builder->facts, call + 2);
  if (is_own_method && names & NAMED(INITIALISER)) return true;
  bool is_in_place = condition->kind == FACT_ATTRIBUTE &&
                     g_str_has_suffix(fact_name(test->builder->facts, call + 1), "_");
  // `if key not in seen: seen.add(key)`
  is_in_place |= call->size > 2 && call[2].name == condition->name &&
                 (condition->kind == FACT_ATTRIBUTE || test->scope->in_step_loop) &&
                 fact_named(test->builder->facts, call + 1, "add");
  if (!(names & NAMED(STORE)) && !is_in_place) return false;
  FOR_EACH_CHILD(part, call) {
    bool is_receiver = part->role == ROLE_SUBJECT && part->kind == FACT_ATTRIBUTE;
    if (tests_lasting_place(test, condition, is_receiver ? fact_first(part) : part)) return true;
  }
  return false;
}

bool fills(const Test *test, Fact *condition, Stretch branch) {
  const Facts *facts = test->builder->facts;
  for (Fact *fact = branch.start; fact < branch.end && fact - branch.start < FURTHEST_LOOK;
       fact++) {
    if (fact->kind == FACT_CALL && call_fills(test, condition, fact)) return true;
    if (fact->kind != FACT_ASSIGN || (fact->name && !fact_named(facts, fact, "="))) continue;
    if (tests_lasting_place(test, condition, fact_child(fact, ROLE_TARGET))) return true;
  }
  return false;
}

bool changes(const Test *test, const Fact *place, bool only_false) {
  Stretch branch = test->taken;
  if (place->kind != FACT_NAME && place->kind != FACT_ATTRIBUTE) return false;
  for (Fact *fact = branch.start; fact < branch.end && fact - branch.start < FURTHEST_LOOK;
       fact++) {
    if (fact->kind == FACT_ASSIGN && fact->size > 2 && fact[1].name == place->name &&
        (!only_false || is_false_literal(test->builder->facts, fact_last(fact))))
      return true;
  }
  return false;
}

bool allocates_in_place_of(const Test *test, Fact *condition) {
  Fact *pool = fact_is(fact_first(condition), FACT_ATTRIBUTE) ? fact_first(condition + 1) : NULL;
  if (!pool || !tests_lasting_place(test, condition, pool)) return false;
  Stretch branch = test->taken;
  for (Fact *fact = branch.start; fact < branch.end && fact - branch.start < FURTHEST_LOOK;
       fact++) {
    const ApiRow *row = program_call_row(test->builder->program, fact, test->builder->path);
    if (row && row->effect == EFFECT_ALLOC) return true;
  }
  return false;
}
