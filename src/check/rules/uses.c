// A value that comes down is followed outwards through its statement, and through one variable to
// where that is next read. What goes up is followed inwards, to where it was made.
#include "check/rules/uses.h"

enum { MOST_HOPS = 2 };

// NULL for the root, and where the parent is too far back to matter.
static Fact *fact_parent_near(const Facts *facts, Fact *fact) {
  for (Fact *above = fact; above > facts->root && fact - above < FURTHEST_FACT;) {
    above--;
    if (above + above->size > fact) return above;
  }
  return NULL;
}

const char *call_last_name(const Facts *facts, Fact *call) {
  const char *name = fact_name(facts, fact_first(call)), *dot = strrchr(name, '.');
  return dot ? dot + 1 : name;
}

static Fact *look_ahead_end(const Facts *facts, Fact *from) {
  return from + MIN(FURTHEST_FACT, facts->root + facts->root->size - from);
}

static Use use_of_condition(const Facts *facts, Fact *branch) {
  Fact *body = fact_child(branch, ROLE_BODY);
  Fact *last = fact_is(body, FACT_BLOCK) ? fact_last(body) : NULL;
  if (fact_is(last, FACT_STATEMENT) && fact_first(last)) last = fact_first(last);
  if (fact_is(last, FACT_RAISE)) return USE_CHECK;
  if (fact_is(last, FACT_JUMP) && fact_text_starts(facts, last, "break")) return USE_STOP;
  if (fact_is(last, FACT_CALL) && fact_child_count(body) == 1 &&
      use_of_call(call_last_name(facts, last)) == USE_PRINT) {
    return USE_CHECK;
  }
  Fact *condition = fact_child(branch, ROLE_CONDITION);
  FOR_EACH_IN_TREE(part, condition) {
    if (part->kind == FACT_CALL && use_of_call(call_last_name(facts, part)) == USE_CHECK)
      return USE_GUARD;
  }
  // `if mask.any():` only saves work that the mask would make harmless.
  return fact_text_contains(facts, condition, "any(") ? USE_SKIP : USE_BRANCH;
}

static Use use_outwards(const Facts *facts, Fact *fact, int hops);

static Use use_of_variable(const Facts *facts, Fact *assignment, Fact *name, int hops) {
  Fact *after = assignment + assignment->size;
  for (Fact *next = after, *end = look_ahead_end(facts, after); next < end; next++) {
    if (next->kind == FACT_FUNCTION) break;
    if (next->kind != FACT_NAME || next->name != name->name || next->role == ROLE_TARGET) continue;
    return use_outwards(facts, next, hops + 1);
  }
  return USE_NONE;
}

// `total = total + x`
static bool adds_to_itself(const Facts *facts, Fact *target, Fact *value) {
  Fact *first =
      fact_is(value, FACT_OPERATOR) && fact_named(facts, value, "+") ? fact_first(value) : NULL;
  return first && first->kind == target->kind && first->name == target->name;
}

static Use use_of_assignment(const Facts *facts, Fact *assignment, int hops) {
  Fact *target = fact_child(assignment, ROLE_TARGET);
  if (!target) return USE_NONE;
  // `history += [loss.item()]` and `history += losses.tolist()`
  Fact *added = *fact_name(facts, assignment) == '+' ? fact_child(assignment, ROLE_VALUE) : NULL;
  if (fact_is(added, FACT_LIST) ||
      (fact_is(added, FACT_CALL) && use_of_call(call_last_name(facts, added)) == USE_ITERATE))
    return USE_RECORD;
  if (*fact_name(facts, assignment) == '+' ||
      adds_to_itself(facts, target, fact_child(assignment, ROLE_VALUE))) {
    return USE_TOTAL;
  }
  if (target->kind == FACT_INDEX && fact_is(fact_child(target, ROLE_ARGUMENT), FACT_STRING))
    return USE_RECORD;
  Fact *owner = target->kind == FACT_ATTRIBUTE ? fact_first(target) : NULL;
  if (owner && !fact_named(facts, owner, "self")) return USE_RECORD;
  bool is_followed = target->kind == FACT_NAME && hops < MOST_HOPS;
  return is_followed ? use_of_variable(facts, assignment, target, hops) : USE_NONE;
}

// The second argument of `full(shape, value)`.
static bool is_fill_value(const Facts *facts, Fact *call, const Fact *argument) {
  Fact *first = fact_child(call, ROLE_ARGUMENT);
  const char *name = call_last_name(facts, call);
  return first && argument == first + first->size &&
         (!strcmp(name, "full") || !strcmp(name, "full_like") || !strcmp(name, "new_full"));
}

// USE_NONE if the value goes on into what `parent` gives, or nothing is known.
static Use use_by_parent(const Facts *facts, Fact *parent, Fact *child) {
  switch (parent->kind) {
    case FACT_CALL: {
      Use use = use_of_call(call_last_name(facts, parent));
      bool is_receiver = child->role == ROLE_SUBJECT;
      if (use == USE_ITERATE) return USE_NONE;
      if (is_fill_value(facts, parent, child)) return USE_FILL;
      if (use >= USE_CONSTANT) return use == USE_FACTORY || use == USE_RANDOM ? USE_SIZE : USE_NONE;
      return !is_receiver || use == USE_NUMPY || use == USE_REDUCE ? use : USE_NONE;
    }
    case FACT_INDEX:
      return child->role == ROLE_ARGUMENT ? USE_INDEX : USE_NONE;
    case FACT_SLICE:
      return USE_SIZE;
    case FACT_STRING:
      return USE_PRINT;
    case FACT_DICT:
      return USE_RECORD;
    case FACT_COMPREHENSION:
      return fact_named(facts, parent, "dict") && child->role == ROLE_VALUE ? USE_RECORD : USE_NONE;
    case FACT_ASSERT:
    case FACT_RAISE:
      return USE_CHECK;
    case FACT_IF:
      return child->role == ROLE_CONDITION ? use_of_condition(facts, parent) : USE_NONE;
    case FACT_LOOP:
      if (child->role == ROLE_CONDITION) return USE_STOP;
      return child->role == ROLE_VALUE ? USE_ITERATE : USE_NONE;
    case FACT_RETURN:
      return USE_RETURN;
    default:
      return USE_NONE;
  }
}

// Arithmetic and NumPy are on the way to a use, and count only if no other is found.
static Use use_outwards(const Facts *facts, Fact *fact, int hops) {
  Use on_the_way = USE_NONE;
  for (Fact *parent; (parent = fact_parent_near(facts, fact)); fact = parent) {
    if (parent->kind == FACT_BLOCK || parent->kind == FACT_STATEMENT) break;
    bool is_assignment = parent->kind == FACT_ASSIGN || parent->kind == FACT_DECLARE;
    Use use =
        is_assignment ? use_of_assignment(facts, parent, hops) : use_by_parent(facts, parent, fact);
    if (parent->kind == FACT_OPERATOR && strchr("+-*/", *fact_name(facts, parent)))
      use = USE_ARITHMETIC;
    if (use == USE_ARITHMETIC || use == USE_NUMPY) {
      on_the_way = on_the_way ? on_the_way : use;
    } else if (use) {
      return use == USE_RETURN && on_the_way == USE_NUMPY ? on_the_way : use;
    }
    if (is_assignment) break;
  }
  return on_the_way;
}

static bool is_made_of_literals(Fact *data) {
  FOR_EACH_IN_TREE(part, data) {
    if (part->kind != FACT_NUMBER && part->kind != FACT_BOOL && part->kind != FACT_LIST &&
        part->kind != FACT_TUPLE && part->kind != FACT_UNARY && part->kind != FACT_OPERATOR) {
      return false;
    }
  }
  return true;
}

static Use origin_of(const Facts *facts, Fact *fact) {
  for (; fact; fact = fact_child(fact, ROLE_SUBJECT)) {
    Fact *data = fact_child(fact, ROLE_ARGUMENT), *subject = fact_child(fact, ROLE_SUBJECT);
    if (fact->kind == FACT_ATTRIBUTE && fact->role != ROLE_SUBJECT) break;
    if (fact->kind == FACT_CALL) {
      Use use = use_of_call(call_last_name(facts, fact));
      if (use == USE_CONSTANT) return data && is_made_of_literals(data) ? use : USE_NONE;
      if (use == USE_FACTORY || use == USE_RANDOM || use == USE_NUMPY) return use;
      if (!fact_is(subject, FACT_ATTRIBUTE)) break;
      // In `buffer.copy_(data)`, it is the argument that is sent.
      if (data && fact_named(facts, subject, "copy_")) return origin_of(facts, data);
      fact = subject;  // the method, whose own subject comes next
    } else if (fact->kind == FACT_ATTRIBUTE && fact_is(subject, FACT_NAME) &&
               fact_named(facts, subject, "self")) {
      return USE_FIELD;
    }
  }
  return USE_NONE;
}

// Whether a clock is read in the statement after it.
static bool is_for_timing(const Facts *facts, Fact *wait) {
  Fact *next = wait + wait->size;
  if (next >= facts->root + facts->root->size || next->kind == FACT_FUNCTION) return false;
  for (Fact *part = next, *end = MIN(next + next->size, look_ahead_end(facts, next)); part < end;
       part++) {
    if (part->kind == FACT_CALL && use_of_call(call_last_name(facts, part)) == USE_TIMING)
      return true;
  }
  return false;
}

Use use_of_event(const Facts *facts, const Event *event) {
  if (event->kind == EVENT_DOWNLOAD) return use_outwards(facts, event->fact, 0);
  if (event->kind == EVENT_UPLOAD) return origin_of(facts, event->fact);
  return event->kind == EVENT_SYNC && is_for_timing(facts, event->fact) ? USE_TIMING : USE_NONE;
}
