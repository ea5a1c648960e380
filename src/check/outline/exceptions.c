// Finds the branches that are for when something has gone wrong, by what they test or how they end.
#include "check/outline/builder.h"

bool call_has(Builder *builder, Fact *call, Trait trait) {
  const ApiRow *row = program_call_row(builder->program, call, builder->path);
  return row && row_has(row, trait);
}

// `isnan(x)`, also inside a reduction: `isnan(x).any()`, `any(isnan(x))`.
static bool tests_with(Builder *builder, Fact *fact, Trait trait) {
  while (fact_is(fact, FACT_CALL) && !call_has(builder, fact, trait)) {
    bool is_chained = fact[1].kind == FACT_ATTRIBUTE && fact_is(fact_first(fact + 1), FACT_CALL);
    fact = is_chained ? fact + 2 : fact_child(fact, ROLE_ARGUMENT);
  }
  return fact_is(fact, FACT_CALL);
}

bool finds_anomaly(Builder *builder, Fact *fact) {
  return tests_with(builder, fact, TRAIT_ANOMALY);
}

bool holds_anomalies(Builder *builder, Fact *fact, const Scope *scope) {
  while (fact_is(fact, FACT_CALL) && !call_has(builder, fact, TRAIT_ANOMALY)) {
    // With a second argument, as in `where(bad, 0, x)`, the result may be anything.
    size_t arguments = fact_child_count(fact) - 1;
    if (arguments > 1) return false;
    fact = arguments                        ? fact_last(fact)
           : fact[1].kind == FACT_ATTRIBUTE ? fact_first(fact + 1)
                                            : NULL;
  }
  return fact_is(fact, FACT_CALL) ||
         (fact_is(fact, FACT_NAME) &&
          builder->names[fact->name].anomalies_in == scope->function + 1);
}

bool finds_no_anomaly(Builder *builder, Fact *fact) {
  return tests_with(builder, fact, TRAIT_FINITE);
}

Fact *last_statement(Fact *body) {
  while (fact_is(body, FACT_BLOCK) || fact_is(body, FACT_STATEMENT)) body = fact_last(body);
  return body;
}

bool is_false_literal(const Facts *facts, const Fact *fact) {
  return fact_is(fact, FACT_BOOL) ? g_ascii_tolower(*fact_name(facts, fact)) == 'f'
                                  : fact_is(fact, FACT_NUMBER) && fact_named(facts, fact, "0");
}

static bool asserts_false(Builder *builder, Fact *fact) {
  if (!fact) return false;
  Fact *claim = fact->kind == FACT_ASSERT                ? fact_child(fact, ROLE_CONDITION)
                : call_has(builder, fact, TRAIT_ASSERTS) ? fact_child(fact, ROLE_ARGUMENT)
                                                         : NULL;
  return is_false_literal(builder->facts, claim);
}

// A branch that warns, ends in an error, or saves a file in the step loop or leaves it, is not
// taken on every step.
RegionKind judge_ending(Builder *builder, Fact *body, const Scope *scope) {
  Fact *last = last_statement(body);
  if (!last) return REGION_FUNCTION;
  if (is_declared_unlikely(builder->facts, body)) return REGION_RARE;
  FOR_EACH_CHILD(statement, body) {
    Fact *call = statement->kind == FACT_STATEMENT ? fact_first(statement) : NULL;
    if (call_has(builder, call, TRAIT_WARNS) ||
        (scope->in_step_loop && call_has(builder, call, TRAIT_SAVES)))
      return REGION_RARE;
  }
  bool is_continue = fact_text_starts(builder->facts, last, "continue");
  if (scope->in_step_loop && branch_leaves(last) && !is_continue) return REGION_RARE;
  if (builder->facts->language == LANGUAGE_CUDA && last->kind != FACT_CALL && branch_leaves(last)) {
    NameClasses names = program_classes_below(builder->program, last);
    bool is_negative = fact_text_starts(builder->facts, last, "return -");
    if (fact_text_starts(builder->facts, last, "goto") || is_negative ||
        (last->size == 2 && names & NAMED(ERROR)))
      return REGION_RARE;
  }
  if (fact_is(last, FACT_RETURN)) last = fact_first(last);
  bool fails =
      fact_is(last, FACT_RAISE) || asserts_false(builder, last) ||
      (fact_is(last, FACT_CALL) && program_classes(builder->program, last) & NAMED(FAILURE));
  return fails ? REGION_RARE : REGION_FUNCTION;
}

bool branch_leaves(Fact *body) {
  Fact *last = last_statement(body);
  return fact_is(last, FACT_RETURN) || fact_is(last, FACT_JUMP) || fact_is(last, FACT_RAISE);
}
