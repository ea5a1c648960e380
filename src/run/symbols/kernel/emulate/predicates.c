// The instructions that make predicates.
#include "run/symbols/kernel/emulate/machine.h"

enum { LESS = 1, EQUAL = 2, GREATER = 4 };  // a comparison is a set of these

// 0 is and, 1 or, and 2 exclusive or.
static Truth combine(uint32_t how, Truth a, Truth b) {
  if (how == 0) return both(a, b);
  if (how == 1) return negation(both(negation(a), negation(b)));
  return a == MAYBE || b == MAYBE ? MAYBE : truth(a != b);
}

void do_compare(Machine *m) {
  Operands x = operands(m, 0);
  bool below = field(m, 73, 1) ? (int32_t)x.a.bits < (int32_t)x.b.bits : x.a.bits < x.b.bits;
  uint32_t outcome = x.a.bits == x.b.bits ? EQUAL : below ? LESS : GREATER;
  Truth holds = truth(field(m, 76, 3) & outcome);
  if (field(m, 72, 1) && outcome == EQUAL) holds = predicate_at(m, 68);  // the lower halves decide
  if (!x.a.known || !x.b.known) holds = MAYBE;
  Truth other = predicate_at(m, 87);
  set_predicate_at(m, 81, combine(field(m, 74, 2), holds, other));
  set_predicate_at(m, 84, combine(field(m, 74, 2), negation(holds), other));
}

static Truth look_up(uint32_t table, Truth a, Truth b, Truth c) {
  bool can_be[2] = {false, false};
  for (uint32_t row = 0; row < 8; row++)
    if (a != truth(!(row & 4)) && b != truth(!(row & 2)) && c != truth(!(row & 1)))
      can_be[table >> row & 1] = true;
  return can_be[0] && can_be[1] ? MAYBE : truth(can_be[1]);
}

void do_predicate_logic(Machine *m) {
  Truth a = predicate_at(m, 87), b = predicate_at(m, 77);
  Truth c = predicate_in(m, 68, m->uniform || field(m, 67, 1));
  set_predicate_at(m, 81, look_up(field(m, 72, 5) << 3 | field(m, 64, 3), a, b, c));
  set_predicate_at(m, 84, look_up(field(m, 16, 8), a, b, c));
}

// The predicates that b selects replace those bits of one byte of a.
void do_pack_predicates(Machine *m) {
  Operands x = operands(m, 0);
  Value packed = {x.a.bits, 0, x.a.known && x.b.known};
  for (uint32_t i = 0; i < ALWAYS; i++) {
    if (!(x.b.bits >> i & 1)) continue;
    uint32_t bit = 1U << (8 * field(m, 76, 2) + i);
    Truth t = m->state->predicates[i + m->uniform * UNIFORM_PREDICATE];
    packed.bits = t == YES ? packed.bits | bit : packed.bits & ~bit;
    packed.known &= t != MAYBE;
  }
  set(m, register_at(m, 16), 0, packed.known ? packed : (Value){0});
}

void do_unpack_predicates(Machine *m) {
  Operands x = operands(m, 0);
  for (uint32_t i = 0; i < ALWAYS; i++)
    if (!x.b.known || x.b.bits >> i & 1)
      store_predicate(
          m, i + m->uniform * UNIFORM_PREDICATE,
          x.a.known && x.b.known ? truth(x.a.bits >> (8 * field(m, 76, 2) + i) & 1) : MAYBE);
}
