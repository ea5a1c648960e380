#include "check/rules/flight/walk.h"

#include "check/knowledge/host_memory.h"
#include "check/rules/uses.h"

enum { DEEPEST = 100, LOOPS_GONE_TWICE = 3 };

static void keep_waits(const Flight *flight) {
  for (int i = 0; i < MOST_LAST_WAITS && flight->waits[i]; i++) {
    Event *wait = flight->waits[i];
    wait->advice = advice_called(wait->kind == EVENT_SYNC ? "needed-wait" : "needed-transfer");
    wait->is_unused = false;
    // Some path goes round it, and the race on that one is what to mend.
    if (flight->kind == FLIGHT_DOWNLOAD && flight->unwaited > CERTAINTY_POSSIBLE)
      wait->when = WHEN_TIMING;
    if (flight->download) flight->download->is_awaited = true;
  }
}

void walk_touch(const Flight *flight, Fact *use, bool writes) {
  if (flight->kind == FLIGHT_NONE || (flight->kind == FLIGHT_UPLOAD && !writes)) return;
  keep_waits(flight);
  if (flight->kind != FLIGHT_DOWNLOAD) return;
  Download *download = flight->download;
  Certainty certainty = MIN(flight->unwaited, download->certainty);
  if (certainty <= download->use_certainty) return;
  download->use = use;
  download->use_certainty = certainty;
}

void walk_hand_over(const Flight *flight) {
  if (flight->kind == FLIGHT_DOWNLOAD && !flight->unwaited) keep_waits(flight);
}

void walk_wait(Walk *w, Flights *flights, Event *wait) {
  flights_wait(flights, wait);
  w->waits_passed++;
}

Download *walk_add_download(Walk *w, Download download) {
  Download *kept = g_memdup2(&download, sizeof download);
  g_ptr_array_add(w->in_order, kept);
  g_hash_table_insert(w->downloads, kept->fact, kept);
  return kept;
}

Flight walk_held_by(const Walk *w, Flights *flights, const Fact *fact) {
  const Flight *flight = flights_find(flights, fact_text(w->facts, fact));
  return flight ? *flight : NOTHING;
}

Flight walk_operands(Walk *w, Flights *flights, Fact *parent, Fact *first) {
  Flight found = NOTHING;
  for (Fact *child = first; child < parent + parent->size; child += child->size) {
    unsigned before = w->waits_passed;
    Flight flight = walk_fact(w, flights, child);
    if (w->waits_passed != before) found.unwaited = CERTAINTY_NONE;
    if (flight.kind && (!found.kind || flight.unwaited > found.unwaited)) found = flight;
  }
  return found;
}

static Flight walk_index(Walk *w, Flights *flights, Fact *fact) {
  Flight own = walk_held_by(w, flights, fact);
  Fact *subject = fact_first(fact);
  if (own.kind || !subject) return own;
  Flight whole = walk_fact(w, flights, subject);
  Flight index = walk_operands(w, flights, fact, subject + subject->size);
  if (!g_hash_table_contains(w->waits, fact)) walk_touch(&index, fact, false);
  if (!is_python_code(w)) {
    if (fact[-1].kind != FACT_UNARY || !fact_text_starts(w->facts, fact - 1, "&"))
      walk_touch(&whole, fact, fact->role == ROLE_TARGET);
    return NOTHING;
  }
  if (whole.has_older) whole.unwaited = CERTAINTY_NONE;
  whole.is_collection = whole.is_mapping = whole.has_older = false;
  return whole;
}

static void assign(Walk *w, Flights *flights, Fact *target, Flight value) {
  if (!target) return;
  if (target->kind == FACT_TUPLE) {
    // Which part goes where is not followed.
    walk_hand_over(&value);
    FOR_EACH_CHILD(part, target) assign(w, flights, part, NOTHING);
    return;
  }
  if (target->kind == FACT_INDEX || (target->kind == FACT_UNARY && !is_python_code(w))) {
    Flight whole = walk_fact(w, flights, fact_first(target));
    if (!whole.is_collection) walk_touch(&whole, target, true);
  }
  if (target->kind != FACT_NAME) walk_hand_over(&value);
  flights_bind(flights, fact_text(w->facts, target), value);
}

static Flight walk_assignment(Walk *w, Flights *flights, Fact *fact) {
  Fact *target = fact_child(fact, ROLE_TARGET);
  Flight value = walk_fact(w, flights, fact_child(fact, ROLE_VALUE));
  const char *sign = fact_name(w->facts, fact);
  if (!*sign || strcmp(sign, "=") == 0) {
    assign(w, flights, target, value);
    return value;
  }
  Flight old = walk_fact(w, flights, target);
  if (!old.is_collection) walk_touch(&old, fact, true);
  if (!value.is_collection) walk_touch(&value, fact, false);
  return NOTHING;
}

static void walk_condition(Walk *w, Flights *flights, Fact *condition) {
  Flight value = walk_fact(w, flights, condition);
  if (!value.is_collection && is_python_code(w)) walk_touch(&value, condition, false);
}

static Flight walk_role(Walk *w, Flights *flights, Fact *fact, FactRole role) {
  Flight value = NOTHING;
  FOR_EACH_CHILD(part, fact) {
    if (part->role != role) continue;
    value = walk_fact(w, flights, part);
    flights->is_left |= part->is_off_branch;
  }
  return value;
}

// `if x.is_cuda: synchronize()`, or the condition under which a download was queued.
static bool holds_for_every_copy(const Walk *w, const Fact *condition) {
  Text text = fact_text(w->facts, condition);
  for (int i = 0; i < w->condition_count; i++) {
    if (memmem(w->conditions[i].start, w->conditions[i].size, text.start, text.size)) return true;
  }
  return host_role_is_within(HOST_GUARDS, text.start, (long)text.size);
}

// The same test comes again later, and what is under it there has passed the wait under it here.
static bool is_tested_again(const Walk *w, Fact *branch, Text text) {
  Fact *function = w->context->function, *end = function + function->size;
  for (Fact *later = branch + branch->size; later < end && later - branch < FURTHEST_FACT;
       later++) {
    Text other = fact_text(w->facts, later);
    if (later->role == ROLE_CONDITION && memmem(other.start, other.size, text.start, text.size))
      return true;
  }
  return false;
}

static Flight walk_if(Walk *w, Flights *flights, Fact *fact) {
  Fact *condition = fact_child(fact, ROLE_CONDITION), *outer = w->condition;
  if (!condition) return NOTHING;
  walk_condition(w, flights, condition);
  bool trusts_wait = flights->count && (holds_for_every_copy(w, condition) ||
                                        is_tested_again(w, fact, fact_text(w->facts, condition)));
  Flights otherwise = *flights;
  unsigned before = w->waits_passed;
  w->condition = condition;
  Flight taken = walk_role(w, flights, fact, ROLE_BODY);
  Flight not_taken = walk_role(w, &otherwise, fact, ROLE_ELSE);
  w->condition = outer;
  flights_join(flights, &otherwise, trusts_wait && w->waits_passed != before);
  return fact_is(fact_child(fact, ROLE_BODY), FACT_BLOCK) ? NOTHING
         : taken.kind                                     ? taken
                                                          : not_taken;
}

static void bind_item(Walk *w, Flights *flights, Fact *loop) {
  Flight items = walk_fact(w, flights, fact_child(loop, ROLE_VALUE));
  if (items.is_mapping) items = NOTHING;  // its keys
  items.is_collection = items.has_older = false;
  assign(w, flights, fact_child(loop, ROLE_TARGET), items);
}

// A loop is taken to run. Its second turn sees what the first left in flight.
static void walk_loop(Walk *w, Flights *flights, Fact *loop) {
  int turns = w->loops++ < LOOPS_GONE_TWICE ? 2 : 1;
  for (int turn = 0; turn < turns; turn++) {
    if (turn) flights_forget_indexed(flights);
    bind_item(w, flights, loop);
    FOR_EACH_CHILD(part, loop) {
      if (part->role == ROLE_CONDITION) {
        walk_condition(w, flights, part);
      } else if (part->role != ROLE_TARGET && part->role != ROLE_VALUE) {
        walk_fact(w, flights, part);
      }
    }
    flights->is_left = false;
  }
  w->loops--;
}

static Flight walk_comprehension(Walk *w, Flights *flights, Fact *fact) {
  FOR_EACH_CHILD(part, fact) {
    if (part->kind == FACT_LOOP) bind_item(w, flights, part);
  }
  Flight items = walk_role(w, flights, fact, ROLE_VALUE);
  items.is_collection = true;
  items.is_mapping = w->facts->text[fact->start] == '{';
  return items;
}

// One of them, or none, is taken: a wait in any counts.
static void walk_alternative(Walk *w, Flights *flights, Fact *fact) {
  Flights inside = *flights;
  inside.is_left = false;
  FOR_EACH_CHILD(part, fact) walk_fact(w, &inside, part);
  flights_join(flights, &inside, true);
}

static Flight walk_operator(Walk *w, Flights *flights, Fact *fact) {
  Flight operand = walk_operands(w, flights, fact, fact + 1);
  const char *sign = fact_name(w->facts, fact);
  if (is_python_code(w) && fact_text_starts(w->facts, fact, "await ")) return NOTHING;
  bool reads = is_python_code(w)
                   ? !operand.is_collection && !g_str_has_prefix(sign, "is")
                   : fact->kind == FACT_UNARY && fact_text_starts(w->facts, fact, "*");
  if (reads && !g_hash_table_contains(w->waits, fact)) walk_touch(&operand, fact, false);
  return NOTHING;
}

static Flight walk_by_kind(Walk *w, Flights *flights, Fact *fact) {
  Flight value = NOTHING;
  switch (fact->kind) {
    case FACT_NAME:
      return walk_held_by(w, flights, fact);
    case FACT_ATTRIBUTE:
      value = walk_fact(w, flights, fact_first(fact));
      if (!is_python_code(w)) walk_touch(&value, fact, fact->role == ROLE_TARGET);
      return walk_held_by(w, flights, fact);
    case FACT_CALL:
      return walk_call(w, flights, fact);
    case FACT_INDEX:
      return walk_index(w, flights, fact);
    case FACT_OPERATOR:
    case FACT_UNARY:
      return walk_operator(w, flights, fact);
    case FACT_STRING:
      value = walk_operands(w, flights, fact, fact + 1);
      walk_touch(&value, fact, false);
      return NOTHING;
    case FACT_LIST:
    case FACT_TUPLE:
    case FACT_DICT:
      value = walk_operands(w, flights, fact, fact + 1);
      value.is_collection = true;
      value.is_mapping = fact->kind == FACT_DICT;
      // With other things in it, an element may be one of those.
      value.has_older = fact_child_count(fact) > (fact_child(fact, ROLE_KEY) ? 2 : 1);
      return value;
    case FACT_KEYWORD:
    case FACT_SPREAD:
      return walk_operands(w, flights, fact, fact + 1);
    case FACT_COMPREHENSION:
      return walk_comprehension(w, flights, fact);
    case FACT_ASSIGN:
      return walk_assignment(w, flights, fact);
    case FACT_IF:
      return walk_if(w, flights, fact);
    case FACT_LOOP:
      walk_loop(w, flights, fact);
      return NOTHING;
    case FACT_ASSERT:
      walk_condition(w, flights, fact_child(fact, ROLE_CONDITION));
      return NOTHING;
    case FACT_HANDLER:
    case FACT_ARM:
      walk_alternative(w, flights, fact);
      return NOTHING;
    case FACT_RETURN:
    case FACT_RAISE:
    case FACT_JUMP:
      value = walk_operands(w, flights, fact, fact + 1);
      walk_hand_over(&value);
      if (fact->kind == FACT_RETURN) walk_return(w, &value);
      flights->is_left = true;
      return NOTHING;
    case FACT_FUNCTION:
    case FACT_LAMBDA:
    case FACT_CLASS:
      return NOTHING;
    default:
      FOR_EACH_CHILD(part, fact) walk_fact(w, flights, part);
      return NOTHING;
  }
}

Flight walk_fact(Walk *w, Flights *flights, Fact *fact) {
  if (!fact) return NOTHING;
  if (w->depth == DEEPEST) {
    flights->count = 0;
    return NOTHING;
  }
  w->depth++;
  Flight value = walk_by_kind(w, flights, fact);
  w->depth--;
  Event *wait = g_hash_table_lookup(w->waits, fact);
  if (wait) walk_wait(w, flights, wait->sends_back ? NULL : wait);
  return value;
}
