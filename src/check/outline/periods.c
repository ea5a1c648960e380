// Conditions that pick some steps out of many: by a period, a count, a schedule or chance.
#include <stdlib.h>

#include "check/outline/builder.h"

enum { SHORTEST_RARE_PERIOD = 10, LARGEST_FUNCTION_SEARCHED = 4000 };

bool counts_steps(Builder *builder, Fact *fact, const Scope *scope) {
  FOR_EACH_IN_TREE(part, fact) {
    if (part->kind == FACT_NAME && part->name && part->name == scope->counter) return true;
  }
  NameClasses names = program_classes_below(builder->program, fact);
  return names & NAMED(STEP_COUNTER) || (scope->in_step_loop && names & NAMED(COUNTER));
}

// The function adds one to it, and it outlasts the step: `self.calls += 1`, `++frame`.
static bool counts_calls(Builder *builder, Fact *counter, const Scope *scope) {
  const Facts *facts = builder->facts;
  Fact *function = scope->function_fact;
  if (counter->kind == FACT_UNARY) counter = fact_first(counter);
  if (!function || function->size > LARGEST_FUNCTION_SEARCHED || !counter || !counter->name ||
      (builder->names[counter->name].local && counter->kind == FACT_NAME &&
       !builder->names[counter->name].is_static && !scope->in_step_loop && !scope->in_work_loop))
    return false;
  FOR_EACH_IN_TREE(fact, function) {
    bool adds_one = fact->kind == FACT_UNARY
                        ? fact_named(facts, fact, "++")
                        : fact->kind == FACT_ASSIGN && fact_named(facts, fact, "+=") &&
                              fact_named(facts, fact_last(fact), "1");
    if (adds_one && fact->size > 1 && fact[1].name == counter->name) return true;
  }
  return false;
}

bool is_step_count(Builder *builder, Fact *fact, const Scope *scope) {
  return counts_steps(builder, fact, scope) ||
         (fact->kind == FACT_ATTRIBUTE && counts_calls(builder, fact, scope));
}

bool is_period(Builder *builder, Fact *fact, const Scope *scope) {
  const Facts *facts = builder->facts;
  Fact *counter = fact_first(fact), *period = fact_last(fact);
  if (fact->kind == FACT_CALL && counter && fact_named(facts, counter, "is_multiple_of")) {
    counter = fact_first(counter);
  } else if (fact->kind != FACT_OPERATOR || !fact_named(facts, fact, "%")) {
    return false;
  }
  NameClasses names = program_classes_below(builder->program, period);
  if (names & NAMED(ACCUMULATION) || !counter) return false;
  if (fact_is(period, FACT_NUMBER) &&
      strtol(fact_name(facts, period), NULL, 10) < SHORTEST_RARE_PERIOD)
    return false;
  return names & NAMED(INTERVAL) || counts_steps(builder, counter, scope) ||
         counts_calls(builder, counter, scope) ||
         ((scope->in_step_loop || scope->in_work_loop) && counter->size <= 3 &&
          fact_first_name(counter) == counter + (counter->kind == FACT_OPERATOR) &&
          fact_is(period, FACT_NUMBER));
}

bool asks_period(Builder *builder, Fact *call, const Scope *scope) {
  Fact *counter = call->kind == FACT_CALL ? fact_child(call, ROLE_ARGUMENT) : NULL;
  if (!counter || counter == fact_last(call) || !counts_steps(builder, counter, scope))
    return false;
  NameClasses names = program_classes_below(builder->program, counter + counter->size);
  return names & NAMED(INTERVAL) && !(names & NAMED(ACCUMULATION));
}

bool is_small_chance(Builder *builder, Fact *drawn, Fact *bound) {
  return bound->kind == FACT_NUMBER && call_has(builder, drawn, TRAIT_DRAWS) &&
         g_ascii_strtod(fact_name(builder->facts, bound), NULL) <= 1.0 / SHORTEST_RARE_PERIOD;
}

bool arm_is_for_few_steps(Builder *builder, Fact *value, Fact *pattern, const Scope *scope) {
  bool is_one_number = pattern->end > pattern->start &&
                       g_ascii_isdigit(builder->facts->text[pattern->start]) &&
                       !fact_text_contains(builder->facts, pattern, "..");
  return is_one_number && value &&
         (is_period(builder, value, scope) ||
          (value->kind == FACT_NAME && value->name == scope->counter));
}
