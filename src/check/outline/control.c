// Walks loops and branches, and opens a region wherever code runs more or less often than what is
// around it.
#include "check/outline/builder.h"

enum { MOST_LIKELY_ARMS = 5, MOST_LIKELY_MODES = 2 };

static Scope enter_loop(Builder *builder, Scope scope, RegionKind kind, Fact *loop, uint32_t start,
                        uint32_t end) {
  if (kind <= REGION_STEP_LOOP || kind == REGION_EPOCH_LOOP)
    BUILT(builder, functions, Function, scope.function)->has_step_loop |= !scope.is_absent;
  scope = add_region(builder, scope, kind, start, end);
  scope.in_step_loop = kind <= REGION_REPEAT_LOOP;
  scope.in_work_loop = kind == REGION_WORK_LOOP;
  if (scope.in_step_loop) scope.counter = loop_counter(builder, loop);
  BUILT(builder, regions, Region, scope.region)->line = facts_line_at(builder->facts, loop->start);
  return scope;
}

RegionKind walk_loop(Builder *builder, Fact *loop, Scope scope) {
  Fact *body = fact_child(loop, ROLE_BODY);
  // `do { … } while (0)` is a block.
  if (is_false_literal(builder->facts, fact_child(loop, ROLE_CONDITION))) body = NULL;
  // What a `for` goes over is evaluated once, before it; a condition is part of each turn.
  Fact *over = fact_child(loop, ROLE_VALUE);
  RegionKind kind = body ? loop_kind(builder, loop, body, &scope) : REGION_FUNCTION;
  Scope inside = scope;
  bool is_inside = !body;
  FOR_EACH_CHILD(part, loop) {
    if (!is_inside && (!over || part == body)) {
      inside = enter_loop(builder, scope, kind, loop, part->start, over ? body->end : loop->end);
      is_inside = true;
      if (over && inside.in_step_loop) outline_implicit_call(builder, IMPLICIT_NEXT, over, &inside);
    }
    walk(builder, part, over && part->role == ROLE_ELSE ? scope : inside);
  }
  bind_target(builder, fact_child(loop, ROLE_TARGET), term_of(builder, over, &scope), &scope);
  return kind == REGION_REPEAT_LOOP ? REGION_AFTER_LOOP : REGION_FUNCTION;
}

void walk_closure(Builder *builder, Fact *closure, RegionKind kind, Scope scope) {
  if (kind != REGION_STEP_LOOP) {
    walk_children(builder, closure, enter(builder, scope, kind, closure));
    return;
  }
  scope = enter_loop(builder, scope, kind, closure, closure->start, closure->end);
  Fact *counter = fact_child(closure, ROLE_PARAMETER);
  scope.counter = fact_is(counter, FACT_NAME) ? counter->name : 0;
  walk_children(builder, closure, scope);
}

void walk_comprehension(Builder *builder, Fact *fact, Scope scope) {
  Fact *value = fact_child(fact, ROLE_VALUE), *loop = NULL;
  FOR_EACH_CHILD(part, fact) {
    if (!loop && part->kind == FACT_LOOP) loop = part;
  }
  FOR_EACH_CHILD(part, fact) {
    if (part != value || !loop) {
      walk(builder, part, scope);
      continue;
    }
    // With no model run in it, a comprehension over batches only rearranges them.
    RegionKind kind = runs_model(builder, value) ? loop_kind(builder, loop, value, &scope)
                                                 : item_loop_kind(builder, value, &scope);
    Scope inside = enter_loop(builder, scope, kind, loop, value->start, value->end);
    inside.in_step_loop = false;
    walk(builder, part, inside);
  }
}

// Whether most steps that enter this side of an `if` return early. Raising is not the usual way
// out.
static bool walk_side(Builder *builder, Fact *side, Scope scope) {
  if (side->kind == FACT_IF) return walk_if(builder, side, side + side->size, scope) == REGION_RARE;
  bool ends_rare = false;
  if (side->kind == FACT_BLOCK) {
    ends_rare = walk_children(builder, side, scope);
  } else {
    walk(builder, side, scope);
  }
  return branch_leaves(side) ? !fact_is(last_statement(side), FACT_RAISE) : ends_rare;
}

RegionKind walk_if(Builder *builder, Fact *fact, Fact *rest_end, Scope scope) {
  Branches branches = judge_if(builder, fact, rest_end, &scope);
  Fact *body = fact_child(fact, ROLE_BODY), *otherwise = fact_child(fact, ROLE_ELSE);
  BranchRegions regions = {0};
  bool body_returns = false, else_returns = false;
  builder->totals.is_script |= branches.taken == REGION_SCRIPT;
  FOR_EACH_CHILD(part, fact) {
    if (part->role != ROLE_BODY && part->role != ROLE_ELSE) {
      walk(builder, part, scope);
      continue;
    }
    bool is_body = part->role == ROLE_BODY;
    RegionKind kind = is_body ? branches.taken : branches.not_taken;
    // The way past a rare branch is the usual one, and an `elif` is one more choice of the same.
    bool is_usual = (is_body ? branches.not_taken : branches.taken) >= REGION_UNSET ||
                    (!is_body && part->kind == FACT_IF);
    if (kind == REGION_FUNCTION) kind = is_usual ? REGION_USUAL : REGION_BRANCH;
    part->is_off_branch = kind == REGION_OFF;
    Scope inside = enter(builder, scope, kind, part);
    *(is_body ? &regions.taken : &regions.not_taken) = inside.region;
    *(is_body ? &body_returns : &else_returns) = walk_side(builder, part, inside);
  }
  bool guards_rest = !otherwise && branch_leaves(body) && rest_end > fact + fact->size;
  RegionKind rest =
      branches.taken == REGION_RARE ? branches.not_taken : MAX(branches.not_taken, REGION_USUAL);
  // The caller opens the next region, for the rest.
  if (guards_rest && rest) regions.not_taken = (int32_t)builder->regions->len;
  g_array_append_val(builder->program->branches, regions);
  fact->link = builder->program->branches->len;
  if (guards_rest) return rest;
  bool few_pass = body_returns ? else_returns || branches.not_taken == REGION_RARE
                               : else_returns && branches.taken == REGION_RARE;
  return few_pass ? REGION_RARE : REGION_FUNCTION;
}

static bool arm_is_for_gpu(Builder *builder, Fact *arm) {
  Fact *pattern = fact_child(arm, ROLE_TARGET);
  return pattern && fact_text_contains(builder->facts, pattern, "Cuda");
}

// `Mode::Fast => …`: a variant that carries no data is a setting.
static bool arm_is_for_mode(Builder *builder, Fact *arm) {
  Fact *pattern = fact_child(arm, ROLE_TARGET);
  return builder->facts->language == LANGUAGE_RUST && pattern &&
         fact_text_contains(builder->facts, pattern, "::") &&
         !fact_text_contains(builder->facts, pattern, "(") &&
         !fact_text_contains(builder->facts, pattern, "{");
}

void walk_match(Builder *builder, Fact *match, Fact *arms, Scope scope) {
  FOR_EACH_CHILD(arm, arms) {
    if (arm->kind == FACT_BLOCK && arms == match && arm->role != ROLE_VALUE) {
      walk_match(builder, match, arm, scope);
    } else if (arm->kind != FACT_ARM) {
      walk(builder, arm, scope);
    } else {
      size_t most = arm_is_for_mode(builder, arm) ? MOST_LIKELY_MODES : MOST_LIKELY_ARMS;
      bool is_one_of_many = fact_child_count(arms) > most && !arm_is_for_gpu(builder, arm);
      RegionKind kind = MAX(judge_arm(builder, match, arm, &scope),
                            is_one_of_many ? REGION_CHOICE : REGION_BRANCH);
      walk(builder, arm, enter(builder, scope, kind, arm));
      if (builder->facts->language != LANGUAGE_CUDA)
        bind_target(builder, fact_child(arm, ROLE_TARGET),
                    term_of(builder, fact_child(match, ROLE_VALUE), &scope), &scope);
    }
  }
}

// In `step % 100 == 0 and x`, x is evaluated rarely.
void walk_operator(Builder *builder, Fact *fact, Scope scope) {
  const char *sign = fact_name(builder->facts, fact);
  bool is_and = !strcmp(sign, "and") || !strcmp(sign, "&&"),
       is_or = !strcmp(sign, "or") || !strcmp(sign, "||");
  RegionKind kind = REGION_FUNCTION;
  FOR_EACH_CHILD(operand, fact) {
    walk(builder, operand, enter(builder, scope, kind, operand));
    if ((!is_and && !is_or) || operand->size > LARGEST_GUARD) continue;
    Branches branches = judge_condition(builder, operand, &scope);
    // As in an `if`, the way past a rare outcome is the usual one.
    RegionKind least = branches.not_taken >= REGION_RARE ? REGION_USUAL : REGION_BRANCH;
    kind = MAX(kind, is_and ? MAX(branches.taken, least) : branches.not_taken);
  }
}
