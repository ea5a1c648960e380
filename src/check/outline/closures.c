// When a Rust closure or a C++ lambda runs, by the call that it is given to.
#include "check/outline/builder.h"

enum { LARGEST_HELPER = 400 };

void note_helpers(Builder *builder) {
  if (builds_python(builder)) return;
  FOR_EACH_IN_TREE(fact, builder->facts->root) {
    Fact *name = fact->kind == FACT_FUNCTION ? fact_child(function_head(fact), ROLE_TARGET) : NULL;
    if (!name) continue;
    NameState *state = &builder->names[name->name];
    state->has_namesakes |= state->helper != NULL;
    state->helper = fact;
  }
}

// The name that the file's own function has for this argument, or NULL.
static Fact *parameter_for(Builder *builder, Fact *call, const Fact *argument, Fact **helper) {
  const NameState *callee = &builder->names[call[1].name];
  *helper = callee->helper;
  if (!*helper || callee->has_namesakes || (*helper)->size > LARGEST_HELPER) return NULL;
  int before = 0;
  FOR_EACH_CHILD(other, call) before += other->role == ROLE_ARGUMENT && other < argument;
  FOR_EACH_CHILD(parameter, function_head(*helper)) {
    if (is_passed_parameter(builder->facts, parameter) && before-- == 0)
      return fact_first_name(parameter);
  }
  return NULL;
}

static Fact *call_of(Fact *code, const Fact *name) {
  FOR_EACH_IN_TREE(fact, code) {
    if (fact->kind == FACT_CALL && fact_is(fact_first(fact), FACT_NAME) &&
        fact[1].name == name->name)
      return fact;
  }
  return NULL;
}

bool keeps_closure(Builder *builder, Fact *call, const Fact *closure) {
  Fact *helper, *name = parameter_for(builder, call, closure, &helper);
  if (!name || call_of(helper, name)) return false;
  FOR_EACH_IN_TREE(store, helper) {
    const ApiRow *row = program_call_row(builder->program, store, builder->path);
    if (row ? row->effect != EFFECT_APPEND : store->kind != FACT_ASSIGN) continue;
    Fact *stored = fact_last(store);
    // `std::move(hook)`, `Box::new(hook)`
    while (fact_is(stored, FACT_CALL) && fact_is(fact_first(stored), FACT_NAME))
      stored = fact_last(stored);
    if (fact_is(stored, FACT_NAME) && stored->name == name->name) return true;
  }
  return false;
}

// The kind of step loop whose every turn calls it, in the file's own function.
static RegionKind kind_in_helper(Builder *builder, Fact *call, const Fact *closure,
                                 const Scope *scope) {
  Fact *helper, *name = parameter_for(builder, call, closure, &helper);
  Fact *body = name ? fact_child(helper, ROLE_BODY) : NULL;
  if (!body) return REGION_FUNCTION;
  FOR_EACH_CHILD(statement, body) {
    Fact *loop = statement->kind == FACT_STATEMENT ? fact_first(statement) : statement;
    Fact *turn = fact_is(loop, FACT_LOOP) ? fact_child(loop, ROLE_BODY) : NULL;
    Fact *run = turn ? call_of(turn, name) : NULL, *before = turn;
    while (before < run && before->kind != FACT_IF && before->kind != FACT_MATCH) before++;
    if (run && before == run && loop_kind(builder, loop, turn, scope) <= REGION_STEP_LOOP)
      return REGION_STEP_LOOP;
  }
  return REGION_FUNCTION;
}

RegionKind closure_kind(Builder *builder, Fact *call, Fact *closure, const Scope *scope) {
  NameClasses names = program_classes(builder->program, call);
  Fact *receiver = call[1].kind == FACT_ATTRIBUTE ? fact_first(call + 1) : NULL;
  if (names & NAMED(ONCE_CALL)) return REGION_RARE;
  // `(0..steps).for_each(|step| …)`
  if (fact_is(receiver, FACT_SLICE) &&
      (program_classes_below(builder->program, receiver) |
       program_classes(builder->program, fact_child(closure, ROLE_PARAMETER))) &
          NAMED(STEP))
    return REGION_STEP_LOOP;
  if (names & NAMED(LOOP_CALL)) return item_loop_kind(builder, call, scope);
  if (builder->facts->language == LANGUAGE_RUST && receiver && receiver->size <= LARGEST_GUARD &&
      fact_named(builder->facts, call + 1, "then"))
    return MAX(judge_condition(builder, receiver, scope).taken, REGION_BRANCH);
  return kind_in_helper(builder, call, closure, scope);
}
