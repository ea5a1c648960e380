// Tells a loop over steps from one over epochs or over a collection.
#include <stdlib.h>

#include "check/outline/builder.h"

enum { MANY_TIMES = 10, SURELY_STEPS = 100, FURTHEST_LOOK = 20000 };

typedef struct {
  NameClasses names;
  bool counts;  // over a range, or by a condition
  bool repeats;
  bool is_short;  // nothing but a small bound says that it repeats
  long bound;     // the largest number in it
} Header;

static long number_in(const Facts *facts, const Fact *fact) {
  const char *digits = fact_name(facts, fact);
  if (fact->kind != FACT_NUMBER || !g_ascii_isdigit(*digits)) return 0;
  return strchr(digits, '_') ? SURELY_STEPS : strtol(digits, NULL, 10);
}

// `for num_steps in (10, 50)` and `for n_batches in args.n_batches` try one count after another.
static bool is_sweep(Builder *builder, Fact *item, Fact *over) {
  if (!fact_is(item, FACT_NAME) || !over || over->kind == FACT_CALL) return false;
  NameClasses count = NAMED(PLAIN) | NAMED(STEP);
  return (program_classes(builder->program, item) & count) == count &&
         (over->kind == FACT_LIST || over->kind == FACT_TUPLE ||
          program_classes(builder->program, over) & NAMED(PLAIN));
}

// How the counter is changed below `code`: the assignment, or NULL.
static Fact *update_of(Builder *builder, Fact *code, uint32_t counter, const char *signs) {
  for (Fact *fact = code; counter && fact < code + MIN(code->size, FURTHEST_LOOK); fact++) {
    const char *sign = fact_name(builder->facts, fact);
    if (fact->kind == FACT_ASSIGN && fact->size > 2 && fact[1].name == counter && *sign &&
        strchr(signs, *sign))
      return fact;
  }
  return NULL;
}

// `while (running_)`, where the flag is no local and the loop leaves it alone.
static bool is_ended_from_outside(Builder *builder, Fact *loop) {
  Fact *flag = builds_python(builder) ? NULL : fact_child(loop, ROLE_CONDITION);
  if (fact_is(flag, FACT_UNARY)) flag = fact_first(flag);
  if (fact_is(flag, FACT_CALL) && fact_named(builder->facts, fact_first(flag), "load")) return true;
  bool is_flag =
      fact_is(flag, FACT_NAME) ? !builder->names[flag->name].local : fact_is(flag, FACT_ATTRIBUTE);
  return is_flag && !update_of(builder, loop, flag->name, "=");
}

static Header read_header(Builder *builder, Fact *loop) {
  Fact *condition = fact_child(loop, ROLE_CONDITION), *over = fact_child(loop, ROLE_VALUE);
  bool is_endless =
      !over && (!condition || condition->kind == FACT_BOOL || condition->kind == FACT_NUMBER);
  Header header = {.counts = !over || over->kind == FACT_SLICE, .repeats = is_endless};
  FOR_EACH_CHILD(part, loop) {
    if (part->role == ROLE_BODY || part->role == ROLE_ELSE) continue;
    header.names |= program_classes_below(builder->program, part);
    FOR_EACH_IN_TREE(fact, part) header.bound = MAX(header.bound, number_in(builder->facts, fact));
  }
  // `for batch_index in range(batch_size)` goes over one batch.
  bool is_in_one_batch = header.names & NAMED(EXTENT) &&
                         !(program_classes_below(builder->program, over) & NAMED(STEP)) && over;
  is_in_one_batch |= fact_is(condition, FACT_OPERATOR) &&
                     fact_is(fact_last(condition), FACT_CALL) &&
                     fact_named(builder->facts, fact_first_name(fact_last(condition)), "batch");
  if (is_in_one_batch && (header.counts || header.names & NAMED(RANGE)))
    header.names &= ~NAMED(STEP);
  // So does `for x, y in zip(batch["x"], batch["y"])`.
  for (Fact *fact = over; over && fact < over + over->size; fact++) {
    if (fact->kind == FACT_NAME && fact_named(builder->facts, fact, "batch"))
      header.names &= ~NAMED(STEP);
  }
  if (is_sweep(builder, fact_child(loop, ROLE_TARGET), over)) header.names &= ~NAMED(STEP);
  header.counts =
      (header.counts || header.names & NAMED(RANGE)) && !(over && header.names & NAMED(EXTENT));
  // `for (n = 1024; n <= largest; n *= 2)` goes over a few sizes.
  FOR_EACH_CHILD(part, loop) {
    if (part->role == ROLE_NONE && !over &&
        update_of(builder, part, loop_counter(builder, loop), "*/<>"))
      header.counts = false;
  }
  header.repeats |= header.names & NAMED(REPEAT) || is_ended_from_outside(builder, loop);
  header.is_short = !header.repeats && header.bound < SURELY_STEPS;
  header.repeats |= header.counts && header.bound >= MANY_TIMES;
  return header;
}

static bool is_model_call(Builder *builder, Fact *call) {
  Fact *callee = fact_first(call);
  // `unwrapped_model(x)`, defined here, is a function.
  if (fact_is(callee, FACT_NAME) && program_name(builder->program, callee)->definition &&
      !builder->names[callee->name].local)
    return false;
  // `Net(…)` and `load_model(…)` make one.
  const char *name = fact_name(builder->facts, callee);
  bool is_class = builds_python(builder) && g_ascii_isupper(*name) && strpbrk(name, "aeiou");
  if (is_class || program_classes(builder->program, call) & (NAMED(SETUP) | NAMED(COLD)))
    return false;
  bool is_forward =
      fact_is(callee, FACT_ATTRIBUTE) && program_classes(builder->program, callee) & NAMED(ENTRY);
  if (is_forward && fact_is_self(builder->facts, fact_first(callee))) return true;
  return program_classes(builder->program, is_forward ? fact_first(callee) : callee) & NAMED(MODEL);
}

// `loss.backward()` and `optimizer.step()` make a step; so does running a model, in a counted loop.
static bool is_step_call(Builder *builder, Fact *call, const Header *header) {
  return program_classes(builder->program, call) & NAMED(STEP_CALL) ||
         (header->counts && is_model_call(builder, call));
}

bool runs_model(Builder *builder, Fact *code) {
  FOR_EACH_IN_TREE(fact, code) {
    if (fact->kind == FACT_CALL && is_model_call(builder, fact)) return true;
  }
  return false;
}

// A model that is neither handed in nor out ends with the function.
static bool is_local_model(Fact *function, Fact *model) {
  if (model->kind != FACT_NAME || function_parameter(function, model)) return false;
  FOR_EACH_IN_TREE(fact, function) {
    if (fact->kind != FACT_RETURN && fact->role != ROLE_ARGUMENT) continue;
    FOR_EACH_IN_TREE(part, fact) {
      bool is_only_used = part[-1].kind == FACT_ATTRIBUTE || part->role == ROLE_SUBJECT;
      if (part->kind == FACT_NAME && part->name == model->name && !is_only_used) return false;
    }
  }
  return true;
}

bool hooks_one_run(Builder *builder, Fact *function, const Fact *registration) {
  Fact *model = NULL;
  const Fact *loop_end = function;
  bool is_removed = false;
  FOR_EACH_IN_TREE(fact, function) {
    if (fact->kind == FACT_LOOP || fact->kind == FACT_COMPREHENSION)
      loop_end = MAX(loop_end, fact + fact->size);
    if (fact->kind != FACT_CALL || fact <= registration) continue;
    bool is_run = is_model_call(builder, fact);
    if ((is_run && fact < loop_end) ||
        program_classes(builder->program, fact) & (NAMED(STEP_CALL) | NAMED(EPOCH_CALL)))
      return false;
    if (is_run) model = fact_first(fact);
    is_removed |= model && fact_named(builder->facts, fact_first(fact), "remove");
  }
  return model && (is_removed || is_local_model(function, model));
}

typedef struct {
  bool steps;             // itself, outside the loops in it
  bool has_steps_inside;  // in a loop of its own
  bool trains;            // it computes gradients
  bool launches;          // a kernel
  bool indexes;           // by the loop's counter, so each turn has other data
  bool takes_pieces;      // of a variable, by a subscript with the counter in it
  bool advances;          // an optimizer or an environment
  bool runs_model;        // outside the loops in it
  bool carries;           // it computes a variable from what the turn before left in it
} Body;

uint32_t loop_counter(Builder *builder, Fact *loop) {
  Fact *target = fact_child(loop, ROLE_TARGET), *over = fact_child(loop, ROLE_VALUE);
  if (!over) {
    Fact *condition = fact_child(loop, ROLE_CONDITION);
    Fact *compared = fact_is(condition, FACT_OPERATOR) ? fact_first(condition) : NULL;
    return fact_is(compared, FACT_NAME) ? compared->name : 0;
  }
  bool enumerates =
      fact_is(target, FACT_TUPLE) && fact_text_contains(builder->facts, over, "enumerate");
  bool counts =
      over->kind == FACT_SLICE || program_classes_below(builder->program, over) & NAMED(RANGE);
  if (enumerates) target = fact_first(target);
  return (enumerates || counts) && fact_is(target, FACT_NAME) ? target->name : 0;
}

static bool trains(Builder *builder, Fact *call) {
  const ApiRow *row = fact_is(fact_first(call), FACT_ATTRIBUTE)
                          ? program_name(builder->program, call + 1)->methods
                          : NULL;
  return row && row_has(row, TRAIT_TRAINS);
}

bool computes_gradients(Builder *builder, Fact *code) {
  FOR_EACH_IN_TREE(fact, code) {
    if (fact->kind == FACT_CALL && trains(builder, fact)) return true;
  }
  return false;
}

static bool is_indexed_by(Fact *fact, uint32_t counter) {
  bool selects = fact->kind == FACT_INDEX || fact->kind == FACT_OPERATOR;
  FOR_EACH_CHILD(part, fact) {
    if (selects && counter && part->kind == FACT_NAME && part->name == counter) return true;
  }
  return false;
}

static bool is_piece(Fact *fact, uint32_t counter) {
  if (!counter || fact->kind != FACT_INDEX || fact->size < 3 || fact[1].kind != FACT_NAME)
    return false;
  FOR_EACH_IN_TREE(part, fact) {
    if (part->kind == FACT_NAME && part->name == counter) return true;
  }
  return false;
}

// `x += alpha * p` or `u = u + dt * f(u)`; not a count, nor a sum of what a call returns.
static bool carries(Builder *builder, Fact *assignment) {
  Fact *target = fact_child(assignment, ROLE_TARGET), *value = fact_child(assignment, ROLE_VALUE);
  if (!fact_is(target, FACT_NAME) || !value || !builds_python(builder)) return false;
  if (assignment->name && !fact_named(builder->facts, assignment, "="))
    return value->kind == FACT_OPERATOR;
  FOR_EACH_IN_TREE(fact, value) {
    if (fact->kind == FACT_NAME && fact->name == target->name)
      return value->kind == FACT_OPERATOR && value->size > 3;
  }
  return false;
}

static bool calls_jitted(Builder *builder, Fact *call) {
  return fact_is(fact_first(call), FACT_NAME) && builder->program->names[call[1].name].is_jitted;
}

static Body read_body(Builder *builder, Fact *body, const Header *header, uint32_t counter) {
  Body found = {0};
  bool is_inner_long = false;
  Fact *inner_end = body, *end = body + MIN(body->size, FURTHEST_LOOK);
  for (Fact *fact = body; fact < end; fact++) {
    if (fact->kind == FACT_LOOP && fact >= inner_end && fact_child(fact, ROLE_BODY)) {
      inner_end = fact + fact->size;
      Header inner = read_header(builder, fact);
      found.has_steps_inside |= (inner.names & NAMED(STEP)) != 0;
      is_inner_long = inner.counts && inner.bound >= SURELY_STEPS;
    } else if (fact->kind == FACT_CALL && is_step_call(builder, fact, header)) {
      *(fact < inner_end ? &found.has_steps_inside : &found.steps) = true;
      found.advances |= (program_classes(builder->program, fact) & NAMED(STEP_CALL)) != 0;
      found.trains |= fact >= inner_end && trains(builder, fact);
    }
    found.runs_model |= fact >= inner_end && fact->kind == FACT_CALL &&
                        (is_model_call(builder, fact) || calls_jitted(builder, fact));
    found.carries |= fact >= inner_end && fact->kind == FACT_ASSIGN && carries(builder, fact);
    found.takes_pieces |= is_piece(fact, counter);
    found.has_steps_inside |= fact->kind == FACT_LAUNCH && fact < inner_end && is_inner_long;
    found.launches |= fact->kind == FACT_LAUNCH;
    found.indexes |= fact->kind == FACT_CALL && counter && fact->size == 3 &&
                     fact[2].name == counter && call_has(builder, fact, TRAIT_PICKS_DEVICE);
    found.indexes |= is_indexed_by(fact, counter) &&
                     (fact->kind == FACT_INDEX || strchr("+*", *fact_name(builder->facts, fact)));
  }
  return found;
}

// A scheduler's `step()` after the inner loop does not make the epoch a step.
static bool calls_epoch_function(Builder *builder, Fact *body) {
  FOR_EACH_IN_TREE(fact, body) {
    if (fact->kind == FACT_CALL && program_classes(builder->program, fact) & NAMED(EPOCH_CALL)) {
      return true;
    }
  }
  return false;
}

// `while error > tolerance`, where the body computes the error; or a count that the body ignores.
static bool only_repeats(Builder *builder, Fact *loop, Fact *body) {
  Fact *target = fact_child(loop, ROLE_TARGET), *condition = fact_child(loop, ROLE_CONDITION);
  Fact *name = target ? target : condition ? fact_first_name(condition) : NULL;
  if (!fact_is(name, FACT_NAME) || !builds_python(builder)) return false;
  for (Fact *fact = body; fact < body + MIN(body->size, FURTHEST_LOOK); fact++) {
    if (target && fact->kind == FACT_LOOP) return false;
    if (fact->kind != FACT_NAME || fact->name != name->name) continue;
    if (target) return false;
    if (fact->role == ROLE_TARGET && fact + 1 < body + body->size && fact[1].kind != FACT_NUMBER)
      return true;
  }
  return target && !calls_epoch_function(builder, body);
}

// In Rust and C++: `for (i = 0; i < n; i++) tick();`
static bool ignores_counter(Builder *builder, Fact *loop, Fact *body, uint32_t counter) {
  if (!counter || builds_python(builder) || body->size > FURTHEST_LOOK ||
      (!fact_child(loop, ROLE_VALUE) && !fact_is(fact_first(loop), FACT_DECLARE)))
    return false;
  FOR_EACH_IN_TREE(fact, body) {
    if (fact->kind == FACT_LOOP || (fact->kind == FACT_NAME && fact->name == counter)) return false;
  }
  return !calls_epoch_function(builder, body);
}

// `for _ in range(args.warmup)`, but not `range(warmup + steps)`.
static bool warms_up(Builder *builder, Fact *loop) {
  Fact *range = fact_child(loop, ROLE_VALUE) ?: fact_child(loop, ROLE_CONDITION);
  Fact *bound = range ? fact_last(range) : NULL;
  if (!fact_is(bound, FACT_NAME) && !fact_is(bound, FACT_ATTRIBUTE)) return false;
  const char *name = fact_name(builder->facts, bound);
  return strcasestr(name, "warmup") || strcasestr(name, "warm_up");
}

// `while (t < end) { …; t += dt; }`. In Python, `carries` finds those.
static bool advances_time(Builder *builder, Fact *loop, Fact *body, uint32_t counter) {
  Fact *update = update_of(builder, body, counter, "+");
  return update && !builds_python(builder) && !fact_child(loop, ROLE_VALUE) &&
         fact_named(builder->facts, fact_child(loop, ROLE_CONDITION), "<") &&
         !fact_is(fact_last(update), FACT_NUMBER);
}

// A loop that waits for a person on every turn has its steps further in.
static bool asks_user(Builder *builder, Fact *body) {
  for (Fact *fact = body; fact < body + MIN(body->size, FURTHEST_LOOK);) {
    if (call_has(builder, fact, TRAIT_ASKS)) return true;
    fact += fact->kind == FACT_IF || fact->kind == FACT_LOOP ? fact->size : 1;
  }
  return false;
}

RegionKind item_loop_kind(Builder *builder, Fact *body, const Scope *scope) {
  return scope->runs_model && !runs_model(builder, body) ? REGION_SIDE_LOOP : REGION_ITEM_LOOP;
}

RegionKind loop_kind(Builder *builder, Fact *loop, Fact *body, const Scope *scope) {
  Header header = read_header(builder, loop);
  uint32_t counter = loop_counter(builder, loop);
  Body found = read_body(builder, body, &header, counter);
  // The same kernels on the same data, again and again, are steps in time.
  bool does_same_work = counter && header.counts && !found.indexes && !found.has_steps_inside &&
                        (found.launches || header.bound >= SURELY_STEPS);
  if (found.trains) return REGION_PROVED_LOOP;
  if (header.counts && !found.advances && warms_up(builder, loop)) return REGION_SIDE_LOOP;
  if (!fact_child(loop, ROLE_VALUE) && asks_user(builder, body)) return REGION_EPOCH_LOOP;
  if (header.names & NAMED(EPOCH) && !(header.names & NAMED(STEP))) {
    if (found.has_steps_inside || calls_epoch_function(builder, body)) return REGION_EPOCH_LOOP;
    return REGION_STEP_LOOP;
  }
  if (does_same_work &&
      (found.launches || found.steps || scope->function == 0 || header.names & NAMED(STEP) ||
       BUILT(builder, functions, Function, scope->function)->role < FUNCTION_SETUP))
    return REGION_PROVED_LOOP;
  // A model that is run on one piece after another, as on the chunks of a text, does one job.
  if (found.runs_model && found.takes_pieces && !found.advances && !header.repeats &&
      !(header.names & NAMED(STEP)))
    return REGION_WORK_LOOP;
  if (header.names & NAMED(STEP) || found.steps) return REGION_STEP_LOOP;
  if (found.has_steps_inside) return REGION_EPOCH_LOOP;
  // `for (i = 0; i < 16; i++) wait(streams[i])`
  bool is_over_items = header.is_short && found.indexes && !builds_python(builder);
  if (header.repeats && !is_over_items) return REGION_REPEAT_LOOP;
  bool iterates = advances_time(builder, loop, body, counter) ||
                  ignores_counter(builder, loop, body, counter) || found.carries ||
                  found.launches || only_repeats(builder, loop, body);
  if (found.runs_model || (iterates && header.counts && !found.indexes)) return REGION_WORK_LOOP;
  return item_loop_kind(builder, body, scope);
}
