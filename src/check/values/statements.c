// Evaluates control flow.
#include "check/values/evaluator.h"

typedef void BranchEnd(Evaluator *ev, Fork *fork, bool reaches_join);

static BranchEnd *branch_end(bool is_usual, bool is_likelier) {
  return is_usual      ? fork_end_usual_branch
         : is_likelier ? fork_end_likelier_branch
                       : fork_end_branch;
}

static Value evaluate_branch(Evaluator *ev, Fact *fact, FactRole role, BranchEnd *end, Fork *fork) {
  Value value = value_of(KIND_NOTHING);
  Fact *last = NULL;
  FOR_EACH_CHILD(part, fact) {
    if (part->role == role) value = evaluate(ev, last = part);
  }
  bool reaches_join = !branch_leaves(last) && !(last && last->is_off_branch);
  end(ev, fork, reaches_join);
  return reaches_join || (last && last->kind == FACT_STRING) ? value : value_of(KIND_NOTHING);
}

static bool names_place(Value value, bool is_host) {
  bool is_device_name = value_is(value, KIND_TEXT) || value_is(value, KIND_DEVICE);
  return is_device_name && value.place == (is_host ? PLACE_HOST : PLACE_DEVICE);
}

// After `if is_tensor(x): return x`, converting x is what the function is for, and no fallback,
// unless a caller is seen to pass an array.
static void end_shortcut(Evaluator *ev, Fact *condition, guint trail_length) {
  if (!is_python(ev) || ev->trail->len == trail_length || !fact_is(condition, FACT_CALL) ||
      !tests_for_array(ev, condition))
    return;
  Value before = g_array_index(ev->trail, Binding, trail_length).value;
  Fact *subject = fact_child(condition, ROLE_ARGUMENT);
  Value value = variable_read(ev, subject);
  value.fallback &= before.kind == KIND_ARRAY && !before.guessed;
  variable_write(ev, subject, value);
}

static bool trains_in(Evaluator *ev, Fact *code) {
  if (!code) return false;
  FOR_EACH_IN_TREE(fact, code) {
    const ApiRow *row = callee_row(ev, fact);
    if (row && row_has(row, TRAIT_TRAINS)) return true;
  }
  return false;
}

static bool trains_either_way(Evaluator *ev, Fact *fact) {
  return ev->outline->functions.at[ev->function].trains &&
         trains_in(ev, fact_child(fact, ROLE_ELSE)) && trains_in(ev, fact_child(fact, ROLE_BODY));
}

static void show_unlikely(Evaluator *ev, Fact *fact, BranchRegions regions, bool is_one_of_many) {
  Fact *condition = fact_child(fact, ROLE_CONDITION), *otherwise = fact_child(fact, ROLE_ELSE);
  bool has_else = otherwise && otherwise->kind != FACT_IF;
  Unlikely unlikely = unlikely_outcomes(ev, condition);
  is_one_of_many &= is_python(ev) && !tests_for_array(ev, condition);
  if (unlikely.holds || is_one_of_many) show(ev, regions.taken, SHOWN_OPTIONAL);
  if (has_else && (unlikely.fails || is_one_of_many)) show(ev, regions.not_taken, SHOWN_OPTIONAL);
}

// `if args.cuda`, or `if args.gpu is not None`.
static bool asks_for_gpu(Evaluator *ev, Fact *condition) {
  if (!fact_is(condition, FACT_OPERATOR))
    return program_classes(ev->program, condition) & NAMED(ON_GPU);
  NameClasses names = program_classes(ev->program, fact_first(condition));
  return fact_named(ev->facts, condition, "is not") && names & NAMED(GPU) &&
         names & NAMED(DEVICE_INDEX);
}

static void show_branches(Evaluator *ev, Fact *fact, uint16_t truth, bool is_one_of_many) {
  if (!fact->link || ev->is_rehearsal) return;
  BranchRegions regions = g_array_index(ev->program->branches, BranchRegions, fact->link - 1);
  if (passes_every_step(ev, fact_child(fact, ROLE_CONDITION)))
    show(ev, regions.taken, SHOWN_NO_PERIOD);
  // Whoever looks for stalls runs on a GPU, and trains by one way or another.
  if (asks_for_gpu(ev, fact_child(fact, ROLE_CONDITION)) || (!truth && trains_either_way(ev, fact)))
    return;
  if (!truth) show_unlikely(ev, fact, regions, is_one_of_many);
  Shown other = truth ? SHOWN_SKIPPED : SHOWN_OPTIONAL;
  if (!truth) truth = condition_leaning(ev, fact_child(fact, ROLE_CONDITION));
  if (!truth && tests_for_array(ev, fact_child(fact, ROLE_CONDITION)))
    show(ev, regions.taken, SHOWN_FOR_ARRAYS);
  if (!truth) return;
  int32_t usual = truth == CONSTANT_TRUE ? regions.taken : regions.not_taken;
  // In `if self.cache is None: fill … else: use`, it is the filling that is the exception.
  if (other == SHOWN_OPTIONAL && usual && ev->outline->regions.at[usual].kind >= REGION_RARE)
    return;
  show(ev, usual, SHOWN_TAKEN);
  show(ev, truth == CONSTANT_TRUE ? regions.not_taken : regions.taken, other);
}

// All the branches of a chain of `elif`s are joined at once, so that their order does not matter.
static Value evaluate_if(Evaluator *ev, Fact *first) {
  ValueSet all = {0};
  Value taken;
  Fork fork = {0};
  guint passed = 0;  // the trail's length once the conditions so far have failed
  bool all_fail = true, is_menu = !is_python(ev) && picks_function_by_mode(ev, first);
  Value usual = {0};
  uint16_t leaning = CONSTANT_UNKNOWN;
  Fact *fact = first;
  for (;;) {
    Fact *condition = fact_child(fact, ROLE_CONDITION), *otherwise = fact_child(fact, ROLE_ELSE);
    uint16_t truth = evaluate_condition(ev, condition);
    show_branches(ev, fact, truth, is_wide_choice(first));
    if (is_menu && !truth && fact->link && !ev->is_rehearsal)
      show(ev, g_array_index(ev->program->branches, BranchRegions, fact->link - 1).taken,
           SHOWN_ON_MENU);
    if (fact == first) fork = fork_start(ev);
    if (fact == first && !truth && !fact_is(otherwise, FACT_IF))
      leaning = setting_leaning(ev, condition);
    passed = ev->trail->len;
    narrow(ev, condition, true);
    bool is_usual = all_fail && truth == CONSTANT_TRUE;
    taken =
        evaluate_branch(ev, fact, ROLE_BODY, branch_end(is_usual, leaning == CONSTANT_TRUE), &fork);
    value_set_add(&all, taken);
    if (is_usual || leaning == CONSTANT_TRUE) usual = taken;
    all_fail &= truth == CONSTANT_FALSE;
    variables_undo(ev, passed);
    narrow(ev, condition, false);
    if (!otherwise && branch_leaves(fact_child(fact, ROLE_BODY)))
      end_shortcut(ev, condition, passed);
    if (!fact_is(otherwise, FACT_IF) || otherwise->is_off_branch || otherwise != fact_last(fact))
      break;
    fact = otherwise;
  }
  Value not_taken =
      evaluate_branch(ev, fact, ROLE_ELSE, branch_end(all_fail, leaning == CONSTANT_FALSE), &fork);
  if (all_fail || leaning == CONSTANT_FALSE) usual = not_taken;
  value_set_add(&all, not_taken);
  fork_join(ev, &fork);
  if (fact == first && names_place(taken, false) && names_place(not_taken, true)) {
    const ApiRow *row = construct_row(ev, "[fallback]", taken);
    if (row) add_event(ev, EVENT_ON_CPU, fact, CERTAINTY_LIKELY, row);
    if (places_one_part(ev, fact_child(fact, ROLE_CONDITION))) {
      not_taken.place = PLACE_LIKELY_HOST;
      not_taken.constant = CONSTANT_UNKNOWN;
      return not_taken;
    }
  }
  Value joined = fork_joined_value(&fork, value_set_read(&all), usual);
  // What the same flag guards further on works on the host's copy.
  Fact *flag = fact_child(first, ROLE_CONDITION);
  if (fork.leans && fork.kept_on_device && fact_is(flag, FACT_NAME)) ev->host_switch = flag->name;
  return joined;
}

static Value evaluate_match(Evaluator *ev, Fact *fact) {
  Value matched = value_of(KIND_UNKNOWN);
  ValueSet all = {0};
  Fact *arms = fact;
  FOR_EACH_CHILD(part, fact) {
    if (part->role == ROLE_VALUE) matched = evaluate(ev, part);
    if (part->role == ROLE_VALUE && part != fact + 1 && is_python(ev))
      matched = value_of(KIND_UNKNOWN);  // `match a, b:`
    if (part->kind == FACT_BLOCK) arms = part;
  }
  Fork fork = fork_start(ev);
  FOR_EACH_CHILD(arm, arms) {
    if (arm->role == ROLE_VALUE) continue;
    Fact *pattern = fact_child(arm, ROLE_TARGET);
    // Only `Some(x)` and `Ok(x)` are known to hold what was matched.
    bool unwraps = pattern && (fact_text_contains(ev->facts, pattern, "Some(") ||
                               fact_text_contains(ev->facts, pattern, "Ok("));
    if (arm->kind != FACT_ARM) evaluate(ev, arm);
    if (arm->kind == FACT_ARM && is_python(ev)) enter_case(ev, arm, matched);
    if (ev->facts->language == LANGUAGE_RUST)
      assign(ev, pattern, unwraps ? matched : value_of(KIND_UNKNOWN));
    value_set_add(&all, evaluate_branch(ev, arm, arm->kind == FACT_ARM ? ROLE_BODY : ROLE_PARAMETER,
                                        fork_end_branch, &fork));
    variables_undo(ev, fork.trail_length);
  }
  fork_join(ev, &fork);
  return value_set_read(&all);
}

static void evaluate_turn(Evaluator *ev, Fact *loop) {
  FOR_EACH_CHILD(part, loop) {
    if (part->role == ROLE_CONDITION) {
      ev->in_loop_condition = true;
      evaluate_condition(ev, part);
      ev->in_loop_condition = false;
    } else if (part->role != ROLE_TARGET && part->role != ROLE_VALUE) {
      evaluate(ev, part);
    }
  }
}

// A turn sees what the turn before it assigned, so the outermost loop is gone through twice.
static void evaluate_loop(Evaluator *ev, Fact *loop) {
  Fact *target = fact_child(loop, ROLE_TARGET), *collection = fact_child(loop, ROLE_VALUE);
  bool was_in_loop = ev->loop != NULL, was_rehearsal = ev->is_rehearsal;
  if (was_in_loop) variables_forget_constants(ev, loop);
  if (!was_in_loop) ev->loop = loop;
  Fact *outer = ev->inner_loop;
  ev->inner_loop = loop;
  for (int pass = was_in_loop; pass < 2; pass++) {
    ev->is_rehearsal = was_rehearsal || pass == 0;
    ev->has_launched = false;
    assign_each_item(ev, target, collection);
    note_batches(ev, loop);
    evaluate_turn(ev, loop);
  }
  if (!was_in_loop) ev->loop = NULL;
  ev->inner_loop = outer;
  if (ev->replaced && ev->replaced > loop)
    variable_write(ev, g_steal_pointer(&ev->replaced), ev->replacement);
}

static void evaluate_with(Evaluator *ev, Fact *fact) {
  Place outside = ev->default_place;
  FOR_EACH_CHILD(part, fact) {
    Value value = evaluate(ev, part);
    if (part->role != ROLE_BODY && value_is(value, KIND_DEVICE)) ev->default_place = value.place;
  }
  ev->default_place = outside;
}

static void evaluate_handler(Evaluator *ev, Fact *fact) {
  Fork fork = fork_start(ev);
  evaluate_children(ev, fact);
  variables_undo(ev, fork.trail_length);
  variables_forget_constants(ev, fact);
}

void note_returned(Evaluator *ev, uint32_t part, Value value) {
  const Function *function = &ev->outline->functions.at[ev->function];
  if (ev->is_rehearsal || part >= function->return_count) return;
  value.downloaded = value.fallback = false;
  value_set_add(&g_array_index(ev->returned, ValueSet, part), value);
}

static void evaluate_return(Evaluator *ev, Fact *returned) {
  ev->has_returned |= returned && returned->kind != FACT_NONE;
  if (!fact_is(returned, FACT_TUPLE)) {
    note_returned(ev, 0, evaluate(ev, returned));
    return;
  }
  ValueSet parts = {0};
  uint32_t part = 0;
  EntryKey others = 0;
  FOR_EACH_CHILD(item, returned) {
    Value value = evaluate(ev, item);
    others |= literal_entry_if_other(ev, returned, item, part, value);
    note_returned(ev, ++part, value);
    value_set_add(&parts, value);
  }
  Value all = value_set_read_elements(&parts);
  all.tuple = true;
  note_returned(ev, 0, value_with_entries(ev, all, others));
}

// A generator stands for the list of what it gives.
static void evaluate_yield(Evaluator *ev, Fact *fact) {
  Value given = evaluate(ev, fact_first(fact));
  if (given.kind != KIND_ARRAY) return;
  if (!fact_text_starts(ev->facts, fact, "yield from")) given = value_list_of(given);
  given.constant = CONSTANT_UNKNOWN;
  given.marks &= ~(MARKED(FEW) | MARKED(EMPTY));
  note_returned(ev, 0, given);
}

// A definition takes the name from an array that had it.
static void note_defined(Evaluator *ev, Fact *name) {
  if (name && variable_read(ev, name).kind == KIND_ARRAY)
    variable_write(ev, name, value_of(KIND_OBJECT));
}

Value evaluate_statement(Evaluator *ev, Fact *fact) {
  Value value = value_of(KIND_NOTHING);
  switch (fact->kind) {
    case FACT_BLOCK:
      FOR_EACH_CHILD(statement, fact) value = evaluate(ev, statement);
      break;
    case FACT_STATEMENT:
      FOR_EACH_CHILD(expression, fact) value = evaluate(ev, expression);
      note_unused(ev, fact_first(fact));
      return fact_is(fact_first(fact), FACT_CALL) ? value_of(KIND_NOTHING) : value;
    case FACT_ASSIGN:
      return evaluate_assignment(ev, fact);
    case FACT_DECLARE:
      evaluate_declaration(ev, fact);
      break;
    case FACT_IF:
      return evaluate_if(ev, fact);
    case FACT_MATCH:
      return evaluate_match(ev, fact);
    case FACT_LOOP:
      evaluate_loop(ev, fact);
      break;
    case FACT_WITH:
      evaluate_with(ev, fact);
      break;
    case FACT_HANDLER:
      evaluate_handler(ev, fact);
      break;
    case FACT_RETURN:
      evaluate_return(ev, fact_first(fact));
      break;
    case FACT_ASSERT:
      evaluate_condition(ev, fact_child(fact, ROLE_CONDITION));
      evaluate(ev, fact_child(fact, ROLE_ELSE));
      break;
    case FACT_FUNCTION:
      if (is_python(ev)) note_defined(ev, fact_child(fact, ROLE_TARGET));
      if (!ev->is_rehearsal && fact->link) g_ptr_array_add(ev->deferred, fact);
      return fact_is_lambda(fact) ? value_of(KIND_OBJECT) : value;
    case FACT_CLASS:
      evaluate(ev, fact_child(fact, ROLE_BODY));
      break;
    case FACT_IMPORT:
      if (is_python(ev)) note_defined(ev, &(Fact){FACT_NAME, .name = fact->name});
      break;
    default:
      if (is_python(ev) && fact_named(ev->facts, fact, "del")) note_removed_entry(ev, fact + 1);
      if (!is_python(ev) || !fact_named(ev->facts, fact, "yield"))
        return evaluate_children(ev, fact);
      evaluate_yield(ev, fact);
      return value_of(KIND_UNKNOWN);
  }
  return value;
}
