// Finds the branches that a step rarely takes, and those that a GPU never does.
#include <stdlib.h>

#include "check/outline/fills.h"

enum { FIRST_STEPS = 10 };

static const Branches NEITHER = {REGION_FUNCTION, REGION_FUNCTION};

static Branches when_true(RegionKind kind) {
  return (Branches){kind, REGION_FUNCTION};
}

static Branches negated_if(bool negate, Branches branches) {
  return negate ? (Branches){branches.not_taken, branches.taken} : branches;
}

static Test swapped(Test test) {
  return (Test){test.builder, test.scope, test.not_taken, test.taken, test.is_for_build};
}

// For a test that is true when something is missing.
static Branches judge_missing(const Test *test, Fact *condition) {
  return fills(test, condition, test->taken) ? when_true(REGION_RARE) : NEITHER;
}

static Branches judge_present(const Test *test, Fact *condition) {
  Test opposite = swapped(*test);
  return negated_if(true, judge_missing(&opposite, condition));
}

static bool names_other_backend(Builder *builder, Fact *fact) {
  if (builder->facts->language == LANGUAGE_RUST) {
    return fact_text_contains(builder->facts, fact, "::Cpu") ||
           fact_text_contains(builder->facts, fact, "::Metal");
  }
  bool is_list = fact->kind == FACT_LIST || fact->kind == FACT_TUPLE;
  if (is_list && fact_text_contains(builder->facts, fact, "cuda")) return false;
  if (is_list || fact->kind == FACT_CALL) fact = fact_last(fact);
  return fact_is(fact, FACT_STRING) &&
         program_name(builder->program, fact)->classes & NAMED(OFF_GPU);
}

// Which side of a comparison with a small number only the first steps take: `i < 3`, `index > 0`.
// In Rust, where models are run rather than trained, so is a prompt: `seq_len > 1`, `offset == 0`.
static Branches judge_first_steps(const Test *test, const char *sign, Fact *left, Fact *right) {
  const Facts *facts = test->builder->facts;
  if (right->kind != FACT_NUMBER || left->kind == FACT_INDEX || left->size > 3) return NEITHER;
  long bound = strtol(fact_name(facts, right), NULL, 10);
  NameClasses names =
      facts->language == LANGUAGE_RUST ? program_classes(test->builder->program, left) : 0;
  bool is_at_most = *sign == '<' || *sign == '=';
  if (names & NAMED(SEQUENCE) && bound == 1 && strcmp(sign, ">=") != 0)
    return negated_if(is_at_most, when_true(REGION_RARE));
  bool counts = left->kind != FACT_OPERATOR && left->kind != FACT_CALL &&
                is_step_count(test->builder, left, test->scope);
  if ((counts && bound <= FIRST_STEPS) || (names & NAMED(POSITION) && bound == 0))
    return negated_if(!is_at_most, when_true(REGION_RARE));
  return NEITHER;
}

// Which side of `x.numel() > 0` or `len(x) == 0` only an empty input takes.
// A count of NaNs is the other way round.
static Branches judge_empty(const Test *test, const char *sign, Fact *left, Fact *right) {
  bool is_size =
      left->kind != FACT_NAME && program_classes(test->builder->program, left) & NAMED(EXTENT);
  bool is_anomaly = holds_anomalies(test->builder, left, test->scope);
  if ((!is_size && !is_anomaly) || !fact_named(test->builder->facts, right, "0") ||
      !strcmp(sign, ">=") || !strcmp(sign, "<"))
    return NEITHER;
  return negated_if((*sign == '>' || *sign == '!') != is_anomaly, when_true(REGION_RARE));
}

// `self.bank.ndim` or `self.bank.dim()`: the field, whose form stays as it is until it is replaced.
static Fact *field_asked_for_rank(const Facts *facts, Fact *fact) {
  if (fact->kind == FACT_CALL && fact_child_count(fact) == 1) fact++;
  if (fact->kind != FACT_ATTRIBUTE || !fact_is(fact_first(fact), FACT_ATTRIBUTE) ||
      (!fact_named(facts, fact, "ndim") && !fact_named(facts, fact, "dim")))
    return NULL;
  return fact_is_self(facts, fact_first_name(fact)) ? fact + 1 : NULL;
}

// A field of the object; in C++, also a bare name that is no local.
static bool is_own(const Test *test, Fact *fact) {
  const Facts *facts = test->builder->facts;
  const NameState *name = &test->builder->names[fact->name];
  return fact_is_self(facts, fact_first_name(fact)) ||
         (facts->language == LANGUAGE_CUDA && fact->kind == FACT_NAME &&
          (!name->local || name->is_static));
}

static Branches judge_equal(const Test *test, Fact *condition, Fact *left, Fact *right) {
  const Facts *facts = test->builder->facts;
  bool is_backwards = left->kind == FACT_NUMBER || left->kind == FACT_NONE ||
                      program_classes(test->builder->program, left) & NAMED(SUCCESS);
  if (is_backwards) {
    Fact *first = left;
    left = right;
    right = first;
  }
  if (right->kind != FACT_CALL && program_classes(test->builder->program, right) & NAMED(SUCCESS))
    return negated_if(true, when_true(REGION_RARE));
  if (fact_named(facts, left, "__name__")) return when_true(REGION_SCRIPT);
  if (right->kind == FACT_NONE && reads_environment(test->builder, left))
    return negated_if(true, when_true(REGION_CHOICE));
  if (right->kind == FACT_NONE) {
    Branches missing = judge_missing(test, condition);
    return left->kind == FACT_ATTRIBUTE ? when_true(MAX(missing.taken, REGION_UNSET)) : missing;
  }
  if (names_other_backend(test->builder, right)) return when_true(REGION_OFF);
  if (right->kind == FACT_STRING && fact_named(facts, right, "cuda"))
    return negated_if(true, when_true(REGION_OFF));
  if (is_period(test->builder, left, test->scope)) return when_true(REGION_RARE);
  bool is_one_step =
      left->kind != FACT_INDEX && left->kind != FACT_CALL && left->size <= 3 &&
      right->kind != FACT_STRING && !fact_named(facts, left, "%") &&
      (right->kind == FACT_NUMBER ? is_step_count : counts_steps)(test->builder, left, test->scope);
  if (is_one_step) return when_true(REGION_RARE);
  // `cache.find(key) == cache.end()`
  if (right->kind == FACT_CALL && fact_named(facts, fact_first(right), "end"))
    return judge_missing(test, right);
  Fact *placeholder = right->kind == FACT_NUMBER ? field_asked_for_rank(facts, left) : NULL;
  if (placeholder && fills(test, placeholder, test->taken)) return when_true(REGION_RARE);
  bool is_stored = left->kind == FACT_ATTRIBUTE || right->kind == FACT_ATTRIBUTE;
  // `if self.table.shape[0] != length: self.table = …`
  Fact *own = is_own(test, left) ? left : right;
  Branches branches = is_stored && left->size + right->size > 3 ? judge_present(test, condition)
                      : is_own(test, own)                       ? judge_present(test, own)
                                                                : NEITHER;
  branches.not_taken = MAX(branches.not_taken, REGION_LIKELY);
  return branches;
}

// `if size > self.capacity: self.capacity = …` grows a buffer.
static Branches judge_order(const Test *test, bool is_above, Fact *left, Fact *right) {
  if (is_period(test->builder, left, test->scope)) {
    bool is_small = right->kind == FACT_NUMBER &&
                    strtol(fact_name(test->builder->facts, right), NULL, 10) <= FIRST_STEPS;
    return is_small ? negated_if(is_above, when_true(REGION_RARE)) : NEITHER;
  }
  if (right->kind == FACT_NUMBER &&
      program_classes(test->builder->program, left) & NAMED(RARELY_TRUE))
    return negated_if(!is_above, when_true(REGION_RARE));
  // `if now - last > interval: last = now`
  if (is_above && left->kind == FACT_OPERATOR && fact_named(test->builder->facts, left, "-") &&
      fills(test, fact_last(left), test->taken))
    return when_true(REGION_RARE);
  // `if last.elapsed() > interval { last = now }`
  if (is_above && fact_text_contains(test->builder->facts, left, ".elapsed()") &&
      fills(test, left, test->taken))
    return when_true(REGION_RARE);
  // `if step >= next_report: next_report += 100`
  if (is_above && left->size <= 2 &&
      (test->scope->in_work_loop || counts_steps(test->builder, left, test->scope)) &&
      changes(test, right, false) && !changes(test, left, false))
    return when_true(REGION_RARE);
  if (is_small_chance(test->builder, is_above ? right : left, is_above ? left : right))
    return when_true(REGION_RARE);
  Fact *sides[] = {left, right};
  for (int i = 0; i < 2; i++) {
    bool may_last = sides[i]->kind != FACT_NAME || test->builder->facts->language == LANGUAGE_CUDA;
    bool is_limit = sides[1 - i]->kind == FACT_NUMBER;
    if (may_last && !is_limit && fills(test, sides[i], test->taken)) return when_true(REGION_RARE);
    // `if size <= self.capacity: return`, with the growing after it.
    bool is_bound = i == !is_above && may_last && !is_limit;
    if (is_bound && fills(test, sides[i], test->not_taken))
      return negated_if(true, when_true(REGION_RARE));
  }
  return NEITHER;
}

static Branches judge(const Test *test, Fact *condition);

static Branches judge_negated(const Test *test, Fact *condition) {
  Test opposite = swapped(*test);
  return negated_if(true, judge(&opposite, condition));
}

// For `and`; `or` is the same with the sides swapped.
static Branches judge_all(const Test *test, Fact *condition, bool negate) {
  Branches all = {REGION_FUNCTION, REGION_OFF};
  FOR_EACH_CHILD(operand, condition) {
    Branches one = negated_if(negate, judge(test, operand));
    all = (Branches){MAX(all.taken, one.taken), MIN(all.not_taken, one.not_taken)};
  }
  return negated_if(negate, all);
}

// What stands beside a period, as in `step % 100 == 0 or is_last`, is no more usual than it.
static Branches judge_any(const Test *test, Fact *condition) {
  Branches any = judge_all(test, condition, true);
  FOR_EACH_CHILD(operand, condition) {
    bool is_periodic = operand->kind == FACT_OPERATOR &&
                       fact_named(test->builder->facts, operand, "==") &&
                       is_period(test->builder, fact_first(operand), test->scope);
    if (is_periodic) any.taken = MAX(any.taken, REGION_RARE);
  }
  return any;
}

static Branches judge_operator(const Test *test, Fact *condition) {
  const char *sign = fact_name(test->builder->facts, condition);
  Fact *left = fact_first(condition), *right = fact_last(condition);
  if (!left) return NEITHER;
  if (!strcmp(sign, "and") || !strcmp(sign, "&&")) return judge_all(test, condition, false);
  if (!strcmp(sign, "or") || !strcmp(sign, "||")) return judge_any(test, condition);
  if (fact_child_count(condition) > 2) return NEITHER;  // 0 < x < 1
  if (*sign && strchr("<>=!", *sign) && sign[1] != '<' && sign[1] != '>') {
    Branches bounded = judge_first_steps(test, sign, left, right);
    if (bounded.taken == bounded.not_taken) bounded = judge_empty(test, sign, left, right);
    if (bounded.taken != bounded.not_taken) return bounded;
  }
  if (!strcmp(sign, "==") || !strcmp(sign, "is")) return judge_equal(test, condition, left, right);
  if (!strcmp(sign, "!=") || !strcmp(sign, "is not")) {
    Test opposite = swapped(*test);
    return negated_if(true, judge_equal(&opposite, condition, left, right));
  }
  if (g_str_has_suffix(sign, "in") && names_other_backend(test->builder, right)) {
    return negated_if(*sign == 'n', when_true(REGION_OFF));
  }
  if (g_str_has_suffix(sign, "in") && left->size <= 3 && left->kind != FACT_STRING &&
      counts_steps(test->builder, left, test->scope))
    return negated_if(*sign == 'n', when_true(REGION_RARE));
  if (!strcmp(sign, "not in")) return judge_missing(test, right);
  if (!strcmp(sign, "in")) return judge_present(test, right);
  if (*sign == '<' || *sign == '>') return judge_order(test, *sign == '>', left, right);
  return is_period(test->builder, condition, test->scope) ? negated_if(true, when_true(REGION_RARE))
                                                          : NEITHER;
}

// The global in `VERBOSE.with(…)` or `DEBUG.load(…)`, which holds a flag in a cell.
static Fact *cell_read_by(const Facts *facts, Fact *call) {
  if (call->kind != FACT_CALL || !fact_is(fact_first(call), FACT_ATTRIBUTE)) return NULL;
  Fact *cell = fact_first(call + 1);
  const char *name = fact_name(facts, cell);
  return g_ascii_isupper(*name) && !strpbrk(name, "aeiou") ? cell : NULL;
}

// `#ifdef NAME` and `defined(NAME)` ask for no value, so they have no name below them.
static bool names_macro(const Facts *facts, const Fact *fact) {
  return facts->language == LANGUAGE_CUDA && fact->name &&
         (fact->kind == FACT_IF || fact->kind == FACT_OTHER);
}

static Branches judge_flag(const Test *test, Fact *condition) {
  Builder *builder = test->builder;
  NameClasses names = program_classes(builder->program, condition);
  bool is_native = builder->facts->language != LANGUAGE_PYTHON;
  if (is_native && condition->kind == FACT_CALL &&
      fact_named(builder->facts, fact_first(condition), "cfg")) {
    names = program_classes(builder->program, fact_last(condition));
  }
  if (is_native && names & NAMED(ERROR) &&
      !function_parameter(test->scope->function_fact, condition))
    return when_true(REGION_RARE);
  const NameState *flag = &builder->names[condition->kind == FACT_NAME ? condition->name : 0];
  if (flag->when_true) return when_true(flag->when_true);
  // `if first: first = False`
  if (flag->starts_true && (flag->is_static || test->scope->in_step_loop) &&
      changes(test, condition, true))
    return when_true(REGION_RARE);
  if (condition->kind == FACT_NAME && condition->name == test->scope->counter)
    return negated_if(true, when_true(REGION_RARE));
  if (reads_environment(builder, condition)) return when_true(REGION_CHOICE);
  if (is_declared_unlikely(builder->facts, condition)) return when_true(REGION_RARE);
  if (condition->kind == FACT_OTHER)
    names = program_classes(builder->program, fact_first(condition));
  if (names_macro(builder->facts, condition))
    names = program_name(builder->program, condition)->classes;
  RegionKind by_macro = judge_rust_macro(builder->facts, condition);
  if (by_macro) return when_true(by_macro);
  names |= program_classes(builder->program, cell_read_by(builder->facts, condition)) &
           NAMED(RARELY_TRUE);
  if (names & NAMED(RARELY_TRUE) || is_period(test->builder, condition, test->scope) ||
      asks_period(test->builder, condition, test->scope))
    return when_true(REGION_RARE);
  if (finds_anomaly(builder, condition) || holds_anomalies(builder, condition, test->scope))
    return when_true(REGION_RARE);
  if (names & NAMED(RARELY_FALSE) || finds_no_anomaly(builder, condition))
    return negated_if(true, when_true(REGION_RARE));
  if (names & NAMED(USUALLY_TRUE)) return when_true(REGION_USUAL);
  if (names & NAMED(ON_GPU)) return negated_if(true, when_true(REGION_OFF));
  if (names & NAMED(OFF_GPU)) return when_true(REGION_OFF);
  if (test->is_for_build && condition->name &&
      (condition->kind == FACT_NAME || names_macro(builder->facts, condition)))
    return judge_build_switch(builder, condition);
  if (names & NAMED(IS_MISSING) && allocates_in_place_of(test, condition))
    return when_true(REGION_RARE);
  if (names & NAMED(IS_MISSING)) return judge_missing(test, condition);
  bool is_lookup = condition->kind != FACT_CALL || names & NAMED(IS_PRESENT);
  Branches branches = is_lookup ? judge_present(test, condition) : NEITHER;
  // An option is more often off than on.
  if (condition->kind == FACT_ATTRIBUTE)
    branches.not_taken = MAX(branches.not_taken, REGION_LIKELY);
  return branches;
}

static Branches judge(const Test *test, Fact *condition) {
  const Facts *facts = test->builder->facts;
  if (!condition) return NEITHER;
  switch (condition->kind) {
    case FACT_OPERATOR:
      return judge_operator(test, condition);
    case FACT_UNARY:
      if (!fact_named(facts, condition, "not") && facts->text[condition->start] != '!')
        return NEITHER;
      return judge_negated(test, fact_first(condition));
    case FACT_NUMBER:
      return negated_if(!fact_named(facts, condition, "0"), when_true(REGION_OFF));
    case FACT_BOOL:
      return negated_if(g_ascii_tolower(*fact_name(facts, condition)) == 't',
                        when_true(REGION_OFF));
    case FACT_DECLARE: {  // if let
      Fact *value = fact_child(condition, ROLE_VALUE);
      if (!value) return NEITHER;
      Fact pattern = {.start = condition->start, .end = value->start};
      if (names_other_backend(test->builder, &pattern)) return when_true(REGION_OFF);
      if (fact_text_starts(facts, condition, "let Err(") ||
          fact_text_contains(facts, &pattern, "Vacant("))
        return when_true(REGION_RARE);
      if (reads_environment(test->builder, value)) return when_true(REGION_CHOICE);
      return judge_present(test, value);
    }
    default:
      return judge_flag(test, condition);
  }
}

Branches judge_condition(Builder *builder, Fact *condition, const Scope *scope) {
  return judge(&(Test){.builder = builder, .scope = scope}, condition);
}

RegionKind judge_variable(Builder *builder, Fact *value, const Scope *scope) {
  if (!value || value->size > LARGEST_GUARD) return REGION_FUNCTION;
  if (reads_environment(builder, value)) return REGION_CHOICE;
  if (value->kind == FACT_CALL)
    return asks_period(builder, value, scope) ? REGION_RARE : REGION_FUNCTION;
  RegionKind kind = judge_condition(builder, value, scope).taken;
  return kind == REGION_RARE || kind == REGION_CHOICE ? kind : REGION_FUNCTION;
}

static Stretch stretch_of(Fact *fact) {
  return (Stretch){fact, fact ? fact + fact->size : NULL};
}

Branches judge_if(Builder *builder, Fact *fact, Fact *rest_end, const Scope *scope) {
  Fact *body = fact_child(fact, ROLE_BODY), *otherwise = fact_child(fact, ROLE_ELSE);
  Fact *condition = fact_child(fact, ROLE_CONDITION);
  Test test = {builder, scope, stretch_of(body), stretch_of(otherwise),
               is_build_switch(builder->facts, fact, scope)};
  if (!otherwise && branch_leaves(body)) test.not_taken = (Stretch){fact + fact->size, rest_end};
  Text text = fact_text(builder->facts, fact);
  if (text.size > 0 && text.start[0] == '#') {
    test.taken = test.not_taken = stretch_of(NULL);
    bool is_ifndef = memmem(text.start, MIN(text.size, 12), "ifndef", strlen("ifndef"));
    return fact->name ? negated_if(is_ifndef, judge_flag(&test, fact)) : judge(&test, condition);
  }
  Branches branches = judge(&test, condition);
  // `sys.exit(main())` is how a script ends well.
  if (branches.taken == REGION_SCRIPT) return branches;
  RegionKind ending = judge_ending(builder, body, scope);
  // The only way past an error is the usual one, whatever it goes on to do.
  if (branches.not_taken == REGION_RARE && fact_is(last_statement(body), FACT_RAISE))
    branches.not_taken = REGION_FUNCTION;
  return (Branches){MAX(branches.taken, ending),
                    MAX(branches.not_taken, judge_ending(builder, otherwise, scope))};
}

RegionKind judge_after_match(Builder *builder, Fact *match, Fact *rest_end, const Scope *scope) {
  Test test = {builder, scope, {match + match->size, rest_end}, {0}, false};
  Fact *value = fact_child(match, ROLE_VALUE);
  FOR_EACH_CHILD(arm, match) {
    bool returns_kept = arm->kind == FACT_ARM && fact_text_starts(builder->facts, arm, "Some") &&
                        branch_leaves(fact_child(arm, ROLE_BODY));
    if (value && returns_kept && fills(&test, value, test.taken)) return REGION_RARE;
  }
  return REGION_FUNCTION;
}

RegionKind judge_arm(Builder *builder, Fact *match, Fact *arm, const Scope *scope) {
  Fact *pattern = fact_child(arm, ROLE_TARGET), *body = fact_child(arm, ROLE_BODY);
  Fact *value = fact_child(match, ROLE_VALUE);
  if (pattern && arm_is_for_few_steps(builder, value, pattern, scope)) return REGION_RARE;
  // In C an arm is its statements, and its `break` leaves only the `switch`.
  if (builder->facts->language == LANGUAGE_CUDA && body &&
      !fact_is(last_statement(fact_last(arm)), FACT_JUMP))
    return judge_ending(builder, fact_last(arm), scope);
  if (builder->facts->language != LANGUAGE_RUST || !pattern || !body) return REGION_FUNCTION;
  if (names_other_backend(builder, pattern) &&
      !fact_text_contains(builder->facts, pattern, "Cuda")) {
    return REGION_OFF;
  }
  Test test = {builder, scope, stretch_of(body), {0}, false};
  Text text = fact_text(builder->facts, pattern);
  if (value && text_is(text, "None") && fills(&test, value, test.taken)) return REGION_RARE;
  if (fact_text_starts(builder->facts, pattern, "Err(") ||
      fact_text_contains(builder->facts, pattern, "Vacant("))
    return REGION_RARE;
  return judge_ending(builder, body, scope);
}
