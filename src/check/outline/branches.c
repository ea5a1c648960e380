// Finds the branches that a step rarely takes, and those that a GPU never does.
#include <stdlib.h>

#include "check/outline/builder.h"

enum { FURTHEST_LOOK = 2000, FIRST_STEPS = 10, SHORTEST_RARE_PERIOD = 10 };

// The facts that run on one side of a condition.
typedef struct {
  Fact *start, *end;
} Stretch;

typedef struct {
  Builder *builder;
  const Scope *scope;
  Stretch taken, not_taken;
} Test;

static const Branches NEITHER = {REGION_FUNCTION, REGION_FUNCTION};

static Branches when_true(RegionKind kind) {
  return (Branches){kind, REGION_FUNCTION};
}

static Branches negated_if(bool negate, Branches branches) {
  return negate ? (Branches){branches.not_taken, branches.taken} : branches;
}

static Test swapped(Test test) {
  return (Test){test.builder, test.scope, test.not_taken, test.taken};
}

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
  if (!(names & NAMED(STORE)) && !is_in_place) return false;
  FOR_EACH_CHILD(part, call) {
    bool is_receiver = part->role == ROLE_SUBJECT && part->kind == FACT_ATTRIBUTE;
    if (tests_lasting_place(test, condition, is_receiver ? fact_first(part) : part)) return true;
  }
  return false;
}

// A branch that fills what its condition found missing runs once.
static bool fills(const Test *test, Fact *condition, Stretch branch) {
  const Facts *facts = test->builder->facts;
  for (Fact *fact = branch.start; fact < branch.end && fact - branch.start < FURTHEST_LOOK;
       fact++) {
    if (fact->kind == FACT_CALL && call_fills(test, condition, fact)) return true;
    if (fact->kind != FACT_ASSIGN || (fact->name && !fact_named(facts, fact, "="))) continue;
    if (tests_lasting_place(test, condition, fact_child(fact, ROLE_TARGET))) return true;
  }
  return false;
}

// For a test that is true when something is missing.
static Branches judge_missing(const Test *test, Fact *condition) {
  return fills(test, condition, test->taken) ? when_true(REGION_RARE) : NEITHER;
}

static Branches judge_present(const Test *test, Fact *condition) {
  Test opposite = swapped(*test);
  return negated_if(true, judge_missing(&opposite, condition));
}

static bool counts_steps(const Test *test, Fact *fact) {
  FOR_EACH_IN_TREE(part, fact) {
    if (part->kind == FACT_NAME && part->name && part->name == test->scope->counter) return true;
  }
  NameClasses names = program_classes_below(test->builder->program, fact);
  return names & NAMED(STEP_COUNTER) || (test->scope->in_step_loop && names & NAMED(COUNTER));
}

static bool is_period(const Test *test, Fact *fact) {
  const Facts *facts = test->builder->facts;
  Fact *counter = fact_first(fact), *period = fact_last(fact);
  if (fact->kind == FACT_CALL && counter && fact_named(facts, counter, "is_multiple_of")) {
    counter = fact_first(counter);
  } else if (fact->kind != FACT_OPERATOR || !fact_named(facts, fact, "%")) {
    return false;
  }
  NameClasses names = program_classes_below(test->builder->program, period);
  if (names & NAMED(ACCUMULATION)) return false;
  if (fact_is(period, FACT_NUMBER) &&
      strtol(fact_name(facts, period), NULL, 10) < SHORTEST_RARE_PERIOD)
    return false;
  return names & NAMED(INTERVAL) || counts_steps(test, counter) ||
         ((test->scope->in_step_loop || test->scope->in_work_loop) && counter->size <= 3 &&
          fact_first_name(counter) == counter + (counter->kind == FACT_OPERATOR) &&
          fact_is(period, FACT_NUMBER));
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
  bool counts = left->kind != FACT_OPERATOR && left->kind != FACT_CALL && counts_steps(test, left);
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
  if (right->kind == FACT_NONE) {
    Branches missing = judge_missing(test, condition);
    return left->kind == FACT_ATTRIBUTE ? when_true(MAX(missing.taken, REGION_UNSET)) : missing;
  }
  if (names_other_backend(test->builder, right)) return when_true(REGION_OFF);
  if (right->kind == FACT_STRING && fact_named(facts, right, "cuda"))
    return negated_if(true, when_true(REGION_OFF));
  if (is_period(test, left)) return when_true(REGION_RARE);
  bool is_one_step = left->kind != FACT_INDEX && left->kind != FACT_CALL && left->size <= 3 &&
                     right->kind != FACT_STRING && !fact_named(facts, left, "%") &&
                     counts_steps(test, left);
  if (is_one_step) return when_true(REGION_RARE);
  Fact *placeholder = right->kind == FACT_NUMBER ? field_asked_for_rank(facts, left) : NULL;
  if (placeholder && fills(test, placeholder, test->taken)) return when_true(REGION_RARE);
  bool is_stored = left->kind == FACT_ATTRIBUTE || right->kind == FACT_ATTRIBUTE;
  // `if self.table.shape[0] != length: self.table = …`
  Fact *own = fact_is_self(facts, fact_first_name(left)) ? left : right;
  Branches branches = is_stored && left->size + right->size > 3   ? judge_present(test, condition)
                      : fact_is_self(facts, fact_first_name(own)) ? judge_present(test, own)
                                                                  : NEITHER;
  branches.not_taken = MAX(branches.not_taken, REGION_LIKELY);
  return branches;
}

// `if size > self.capacity: self.capacity = …` grows a buffer.
static Branches judge_order(const Test *test, bool is_above, Fact *left, Fact *right) {
  if (is_period(test, left)) return negated_if(true, when_true(REGION_RARE));
  if (right->kind == FACT_NUMBER &&
      program_classes(test->builder->program, left) & NAMED(RARELY_TRUE))
    return negated_if(!is_above, when_true(REGION_RARE));
  // `if now - last > interval: last = now`
  if (is_above && left->kind == FACT_OPERATOR && fact_named(test->builder->facts, left, "-") &&
      fills(test, fact_last(left), test->taken))
    return when_true(REGION_RARE);
  Fact *sides[] = {left, right};
  for (int i = 0; i < 2; i++) {
    bool may_last = sides[i]->kind != FACT_NAME || test->builder->facts->language == LANGUAGE_CUDA;
    bool is_limit = sides[1 - i]->kind == FACT_NUMBER;
    if (may_last && !is_limit && fills(test, sides[i], test->taken)) return when_true(REGION_RARE);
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
                       is_period(test, fact_first(operand));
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
      counts_steps(test, left))
    return negated_if(*sign == 'n', when_true(REGION_RARE));
  if (!strcmp(sign, "not in")) return judge_missing(test, right);
  if (!strcmp(sign, "in")) return judge_present(test, right);
  if (*sign == '<' || *sign == '>') return judge_order(test, *sign == '>', left, right);
  return is_period(test, condition) ? negated_if(true, when_true(REGION_RARE)) : NEITHER;
}

// `is_due(step, config.eval_interval)` is `step % interval == 0` in a helper.
static bool asks_period(const Test *test, Fact *call) {
  Fact *counter = call->kind == FACT_CALL ? fact_child(call, ROLE_ARGUMENT) : NULL;
  if (!counter || counter == fact_last(call) || !counts_steps(test, counter)) return false;
  NameClasses names = program_classes_below(test->builder->program, counter + counter->size);
  return names & NAMED(INTERVAL) && !(names & NAMED(ACCUMULATION));
}

// The global in `VERBOSE.with(…)` or `DEBUG.load(…)`, which holds a flag in a cell.
static Fact *cell_read_by(const Facts *facts, Fact *call) {
  if (call->kind != FACT_CALL || !fact_is(fact_first(call), FACT_ATTRIBUTE)) return NULL;
  Fact *cell = fact_first(call + 1);
  const char *name = fact_name(facts, cell);
  return g_ascii_isupper(*name) && !strpbrk(name, "aeiou") ? cell : NULL;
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
  if (condition->kind == FACT_NAME && builder->names[condition->name].is_rarely_true)
    return when_true(REGION_RARE);
  if (condition->kind == FACT_OTHER)
    names = program_classes(builder->program, fact_first(condition));
  names |= program_classes(builder->program, cell_read_by(builder->facts, condition)) &
           NAMED(RARELY_TRUE);
  if (names & NAMED(RARELY_TRUE) || is_period(test, condition) || asks_period(test, condition))
    return when_true(REGION_RARE);
  if (finds_anomaly(builder, condition) || holds_anomalies(builder, condition, test->scope))
    return when_true(REGION_RARE);
  if (names & NAMED(RARELY_FALSE) || finds_no_anomaly(builder, condition))
    return negated_if(true, when_true(REGION_RARE));
  if (names & NAMED(USUALLY_TRUE)) return when_true(REGION_USUAL);
  if (names & NAMED(ON_GPU)) return negated_if(true, when_true(REGION_OFF));
  if (names & NAMED(OFF_GPU)) return when_true(REGION_OFF);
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
      return judge_present(test, value);
    }
    default:
      return judge_flag(test, condition);
  }
}

Branches judge_condition(Builder *builder, Fact *condition, const Scope *scope) {
  return judge(&(Test){.builder = builder, .scope = scope}, condition);
}

bool is_rarely_true(Builder *builder, Fact *value, const Scope *scope) {
  const Test test = {.builder = builder, .scope = scope};
  return value->kind == FACT_CALL ? asks_period(&test, value)
                                  : judge(&test, value).taken == REGION_RARE;
}

static Stretch stretch_of(Fact *fact) {
  return (Stretch){fact, fact ? fact + fact->size : NULL};
}

Branches judge_if(Builder *builder, Fact *fact, Fact *rest_end, const Scope *scope) {
  Fact *body = fact_child(fact, ROLE_BODY), *otherwise = fact_child(fact, ROLE_ELSE);
  Fact *condition = fact_child(fact, ROLE_CONDITION);
  Test test = {builder, scope, stretch_of(body), stretch_of(otherwise)};
  if (!otherwise && branch_leaves(body)) test.not_taken = (Stretch){fact + fact->size, rest_end};
  Text text = fact_text(builder->facts, fact);
  if (text.size > 0 && text.start[0] == '#') {
    test.taken = test.not_taken = stretch_of(NULL);
    bool is_ifndef = memmem(text.start, MIN(text.size, 12), "ifndef", strlen("ifndef"));
    return is_ifndef ? judge_negated(&test, condition) : judge(&test, condition);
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
  Test test = {builder, scope, {match + match->size, rest_end}, {0}};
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
  if (builder->facts->language != LANGUAGE_RUST || !pattern || !body) return REGION_FUNCTION;
  if (names_other_backend(builder, pattern) &&
      !fact_text_contains(builder->facts, pattern, "Cuda")) {
    return REGION_OFF;
  }
  Test test = {builder, scope, stretch_of(body), {0}};
  Fact *value = fact_child(match, ROLE_VALUE);
  Text text = fact_text(builder->facts, pattern);
  if (value && text_is(text, "None") && fills(&test, value, test.taken)) return REGION_RARE;
  if (fact_text_starts(builder->facts, pattern, "Err(")) return REGION_RARE;
  return judge_ending(builder, body, scope);
}
