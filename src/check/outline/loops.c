// Tells a loop over steps from one over epochs or over a collection.
#include <stdlib.h>

#include "check/outline/builder.h"

enum { MANY_TIMES = 10, FURTHEST_LOOK = 20000 };

typedef struct {
  NameClasses names;
  bool counts;  // over a range, or by a condition
  bool repeats;
} Header;

static bool is_large_number(const Facts *facts, const Fact *fact) {
  if (fact->kind != FACT_NUMBER) return false;
  const char *digits = fact_name(facts, fact);
  return strtol(digits, NULL, 10) >= MANY_TIMES || strchr(digits, '_');
}

static Header read_header(Builder *builder, Fact *loop) {
  Fact *condition = fact_child(loop, ROLE_CONDITION), *over = fact_child(loop, ROLE_VALUE);
  bool is_endless =
      !over && (!condition || condition->kind == FACT_BOOL || condition->kind == FACT_NUMBER);
  Header header = {.counts = !over || over->kind == FACT_SLICE, .repeats = is_endless};
  bool has_large_bound = false;
  FOR_EACH_CHILD(part, loop) {
    if (part->role == ROLE_BODY || part->role == ROLE_ELSE) continue;
    header.names |= program_classes_below(builder->program, part);
    FOR_EACH_IN_TREE(fact, part) has_large_bound |= is_large_number(builder->facts, fact);
  }
  // `for batch_index in range(batch_size)` goes over one batch.
  bool is_in_one_batch = header.names & NAMED(EXTENT) &&
                         !(program_classes_below(builder->program, over) & NAMED(STEP)) && over;
  if (is_in_one_batch && (header.counts || header.names & NAMED(RANGE)))
    header.names &= ~NAMED(STEP);
  header.counts =
      (header.counts || header.names & NAMED(RANGE)) && !(over && header.names & NAMED(EXTENT));
  header.repeats |= header.names & NAMED(REPEAT) || (header.counts && has_large_bound);
  return header;
}

static bool is_model_call(Builder *builder, Fact *call) {
  Fact *callee = fact_first(call);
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

typedef struct {
  bool steps;             // itself, outside the loops in it
  bool has_steps_inside;  // in a loop of its own
} Body;

static Body read_body(Builder *builder, Fact *body, const Header *header) {
  Body found = {0};
  Fact *inner_end = body, *end = body + MIN(body->size, FURTHEST_LOOK);
  for (Fact *fact = body; fact < end; fact++) {
    if (fact->kind == FACT_LOOP && fact >= inner_end && fact_child(fact, ROLE_BODY)) {
      inner_end = fact + fact->size;
      found.has_steps_inside |= (read_header(builder, fact).names & NAMED(STEP)) != 0;
    } else if (fact->kind == FACT_CALL && is_step_call(builder, fact, header)) {
      *(fact < inner_end ? &found.has_steps_inside : &found.steps) = true;
    }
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

RegionKind item_loop_kind(Builder *builder, Fact *body, const Scope *scope) {
  return scope->runs_model && !runs_model(builder, body) ? REGION_SIDE_LOOP : REGION_ITEM_LOOP;
}

RegionKind loop_kind(Builder *builder, Fact *loop, Fact *body, const Scope *scope) {
  Header header = read_header(builder, loop);
  Body found = read_body(builder, body, &header);
  if (header.names & NAMED(EPOCH) && !(header.names & NAMED(STEP))) {
    if (found.has_steps_inside || calls_epoch_function(builder, body)) return REGION_EPOCH_LOOP;
    return REGION_STEP_LOOP;
  }
  if (header.names & NAMED(STEP) || found.steps) return REGION_STEP_LOOP;
  if (found.has_steps_inside) return REGION_EPOCH_LOOP;
  if (header.repeats) return REGION_REPEAT_LOOP;
  return item_loop_kind(builder, body, scope);
}
