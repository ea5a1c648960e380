// Integer instructions, and the three floating-point ones with which integers are divided.
#include <math.h>
#include <string.h>

#include "run/symbols/kernel/emulate/machine.h"

// The form says what bits 32-63 hold, and whether that is b or c; the other is in bits 64-71.
Operands operands(Machine *m, uint32_t word) {
  uint32_t form = field(m, 9, 3);
  Value wide, narrow = get(m, register_at(m, 64), word);
  bool immediate = form == 2 || form == 4;
  if (immediate)
    wide = known(word ? -field(m, 63, 1) : field(m, 32, 32));
  else if ((form == 3 || form == 5) && field(m, 91, 1))  // the bank is in a register
    wide = (Value){0};
  else if (form == 3 || form == 5)
    wide = constant_at(m, field(m, 54, 5), field(m, 38, 16) + 4 * word, 4);
  else
    wide = get(m, form >= 6 ? UNIFORM + field(m, 32, 6) : register_at(m, 32), word);
  bool minus_wide = !immediate && field(m, 63, 1), minus_narrow = field(m, 75, 1);
  Value a = get(m, register_at(m, 24), word);
  return form == 2 || form == 3 || form == 7
             ? (Operands){a, narrow, wide, minus_narrow, minus_wide}
             : (Operands){a, wide, narrow, minus_wide, minus_narrow};
}

static void set_result(Machine *m, Value value) {
  set(m, register_at(m, 16), 0, value);
}

static void set_if(Machine *m, bool is_known, uint32_t bits) {
  set_result(m, is_known ? known(bits) : (Value){0});
}

typedef struct {
  unsigned __int128 total;
  uint16_t pointer;
  bool unknown, difference;
  bool extended;  // the upper part of a wider sum, whose lower part has added a negation's 1
} Sum;

static void add(Sum *sum, Value v, bool minus) {
  sum->total += minus ? (uint64_t)~v.bits + !sum->extended : v.bits;
  sum->unknown |= !v.known;
  sum->difference |= minus && v.pointer;
  sum->pointer = either_pointer(sum->pointer, v.pointer);
}

static void add_pair(Sum *sum, Value low, Value high, bool minus) {
  uint64_t pair = (uint64_t)high.bits << 32 | low.bits;
  sum->total += minus ? (unsigned __int128)~pair + !sum->extended : pair;
  sum->unknown |= !low.known || !high.known;
  sum->difference |= minus && high.pointer;
  sum->pointer = either_pointer(sum->pointer, high.pointer);
}

static void add_carry(Sum *sum, const Machine *m, int first) {
  Truth carry = sum->extended ? predicate_at(m, first) : NO;
  sum->total += carry == YES;
  sum->unknown |= carry == MAYBE;
}

static Value word_of(const Sum *sum, int word) {
  return (Value){sum->unknown ? 0 : (uint32_t)(sum->total >> 32 * word),
                 sum->difference ? 0 : sum->pointer, !sum->unknown};
}

static Truth carries(const Sum *sum, int words, unsigned least) {
  return sum->unknown ? MAYBE : truth(sum->total >> 32 * words >= least);
}

static void set_pair(Machine *m, const Sum *sum) {
  Value low = word_of(sum, 0);
  low.pointer = 0;
  set_result(m, low);
  set(m, register_at(m, 16), 1, word_of(sum, 1));
}

void do_move(Machine *m) {
  set_result(m, operands(m, 0).b);
}

void do_select(Machine *m) {
  Operands x = operands(m, 0);
  Truth first = predicate_at(m, 87);
  set_result(m, first == YES ? x.a : first == NO ? x.b : either(x.a, x.b));
}

void do_add(Machine *m) {
  Operands x = operands(m, 0);
  Sum sum = {.unknown = field(m, 73, 8)};  // two halves at once
  add(&sum, x.a, field(m, 72, 1));
  add(&sum, x.b, x.minus_b);
  set_result(m, word_of(&sum, 0));
}

void do_add3(Machine *m) {
  Operands x = operands(m, 0);
  Sum sum = {.extended = field(m, 74, 1)};
  add(&sum, x.a, field(m, 72, 1));
  add(&sum, x.b, x.minus_b);
  add(&sum, x.c, x.minus_c);
  add_carry(&sum, m, 87);
  add_carry(&sum, m, 77);
  set_result(m, word_of(&sum, 0));
  set_predicate_at(m, 81, carries(&sum, 1, 1));
  set_predicate_at(m, 84, carries(&sum, 1, 2));
}

void do_add3_wide(Machine *m) {
  Operands low = operands(m, 0), high = operands(m, 1);
  Sum sum = {.unknown = field(m, 74, 1)};
  add_pair(&sum, low.a, high.a, field(m, 72, 1));
  add_pair(&sum, low.b, high.b, low.minus_b);
  add_pair(&sum, low.c, high.c, low.minus_c);
  set_pair(m, &sum);
  set_predicate_at(m, 81, MAYBE);
  set_predicate_at(m, 84, MAYBE);
}

// (a << n) + b, or the upper half of that with c, or a's sign, above a.
void do_scaled_add(Machine *m) {
  Operands x = operands(m, 0);
  bool upper = field(m, 80, 1);
  Value above = !upper ? known(0) : field(m, 73, 1) ? known(-(x.a.bits >> 31)) : x.c;
  uint64_t shifted = ((uint64_t)above.bits << 32 | x.a.bits) << field(m, 75, 5);
  Sum sum = {.extended = field(m, 74, 1)};
  add(&sum, (Value){shifted >> 32 * upper, 0, x.a.known && above.known}, field(m, 72, 1));
  add(&sum, x.b, x.minus_b);
  add_carry(&sum, m, 87);
  set_result(m, word_of(&sum, 0));
  set_predicate_at(m, 81, carries(&sum, 1, 1));
}

static bool is_constant(Value v, uint32_t bits) {
  return v.known && v.bits == bits;
}

static Sum product(const Machine *m, Operands x) {
  uint64_t total = field(m, 73, 1) ? (uint64_t)((int64_t)(int32_t)x.a.bits * (int32_t)x.b.bits)
                                   : (uint64_t)x.a.bits * x.b.bits;
  bool is_known = (x.a.known && x.b.known) || is_constant(x.a, 0) || is_constant(x.b, 0);
  return (Sum){total, .unknown = !is_known, .extended = field(m, 74, 1)};
}

void do_multiply(Machine *m) {
  Operands x = operands(m, 0);
  Sum sum = product(m, x);
  sum.total = (uint32_t)sum.total;
  if (is_constant(x.b, 1)) sum.pointer = x.a.pointer;
  add(&sum, x.c, x.minus_c);
  add_carry(&sum, m, 87);
  set_result(m, word_of(&sum, 0));
  set_predicate_at(m, 81, MAYBE);
}

static Sum wide_product(Machine *m) {
  Operands x = operands(m, 0);
  Sum sum = product(m, x);
  uint32_t form = field(m, 9, 3);
  Value high = form == 2                ? (Value){0}
               : form == 3 || form == 7 ? operands(m, 1).c
                                        : get(m, register_at(m, 64), 1);
  add_pair(&sum, x.c, high, x.minus_c);
  add_carry(&sum, m, 87);
  set_predicate_at(m, 81, carries(&sum, 2, 1));
  return sum;
}

void do_multiply_wide(Machine *m) {
  Sum sum = wide_product(m);
  set_pair(m, &sum);
}

void do_multiply_high(Machine *m) {
  Sum sum = wide_product(m);
  set_result(m, word_of(&sum, 1));
}

void do_logic(Machine *m) {
  Operands x = operands(m, 0);
  uint32_t table = field(m, 72, 8), can_be[2] = {0, 0};
  for (uint32_t row = 0; row < 8; row++) {
    uint32_t a = !x.a.known ? ~0U : row & 4 ? x.a.bits : ~x.a.bits;
    uint32_t b = !x.b.known ? ~0U : row & 2 ? x.b.bits : ~x.b.bits;
    uint32_t c = !x.c.known ? ~0U : row & 1 ? x.c.bits : ~x.c.bits;
    can_be[table >> row & 1] |= a & b & c;
  }
  bool is_known = !(can_be[0] & can_be[1]);
  Truth any = is_known ? truth(can_be[1]) : MAYBE, other = predicate_at(m, 87);
  set_predicate_at(
      m, 81, field(m, 80, 1) ? both(any, other) : negation(both(negation(any), negation(other))));
  uint16_t pointer = either_pointer(x.a.pointer, either_pointer(x.b.pointer, x.c.pointer));
  set_result(m, (Value){is_known ? can_be[1] : 0, pointer, is_known});
}

// The pair (c, a), shifted by b.
void do_shift(Machine *m) {
  Operands x = operands(m, 0);
  uint32_t type = field(m, 73, 2), width = type < 2 ? 64 : 32;
  uint32_t by = field(m, 75, 1) ? x.b.bits % width : MIN(x.b.bits, width);
  uint64_t pair = (uint64_t)x.c.bits << 32 | x.a.bits;
  __int128 wide = type % 2 ? (__int128)pair : (__int128)(int64_t)pair;
  pair = field(m, 76, 1) ? (uint64_t)(wide >> by) : (uint64_t)((unsigned __int128)pair << by);
  set_if(m, x.a.known && x.b.known && x.c.known, pair >> 32 * field(m, 80, 1));
}

// Each nibble of b picks a byte of (c, a), or its sign.
void do_permute(Machine *m) {
  Operands x = operands(m, 0);
  bool is_known = x.b.known && !field(m, 72, 3);
  uint32_t bits = 0;
  for (int place = 0; place < 4; place++) {
    uint32_t pick = x.b.bits >> 4 * place;
    Value from = pick & 4 ? x.c : x.a;
    uint32_t byte = from.bits >> pick % 4 * 8 & 0xff;
    bits |= (pick & 8 ? (byte >> 7) * 0xff : byte) << 8 * place;
    is_known &= from.known;
  }
  set_if(m, is_known, bits);
}

void do_extend(Machine *m) {
  Operands x = operands(m, 0);
  bool plain = x.a.known && x.b.known && x.b.bits >= 1 && x.b.bits < 32;
  uint32_t spare = plain ? 32 - x.b.bits : 0, raised = x.a.bits << spare;
  set_if(m, plain, field(m, 73, 1) ? (uint32_t)((int32_t)raised >> spare) : raised >> spare);
}

void do_absolute(Machine *m) {
  Value b = operands(m, 0).b;
  set_if(m, b.known, b.bits >> 31 ? -b.bits : b.bits);
}

static void set_min_or_max(Machine *m, Value a, Value b, bool is_signed) {
  Truth least = predicate_at(m, 87);
  bool below = is_signed ? (int32_t)a.bits < (int32_t)b.bits : a.bits < b.bits;
  set_if(m, a.known && b.known && least != MAYBE, below == (least == YES) ? a.bits : b.bits);
}

void do_min_max(Machine *m) {
  Operands x = operands(m, 0);
  set_min_or_max(m, x.a, x.b, field(m, 73, 1));
}

// Its variants work on halves, or clamp at zero.
static bool is_plain_vector_form(const Machine *m) {
  return !field(m, 73, 2) && !field(m, 76, 4);
}

void do_vector_min_max(Machine *m) {
  Operands x = operands(m, 0);
  set_min_or_max(m, is_plain_vector_form(m) ? x.a : (Value){0}, x.b, field(m, 72, 1));
  set_predicate_at(m, 81, MAYBE);
  set_predicate_at(m, 84, MAYBE);
}

void do_add_min_max(Machine *m) {
  Operands x = operands(m, 0);
  Sum sum = {.unknown = !is_plain_vector_form(m) || x.minus_c};
  add(&sum, x.a, false);
  add(&sum, x.b, x.minus_b);
  set_min_or_max(m, word_of(&sum, 0), x.c, field(m, 72, 1));
}

// With zeros, a way to load a constant.
void do_half_multiply(Machine *m) {
  bool zeros = field(m, 9, 3) == 2 && field(m, 24, 8) == 255 && field(m, 64, 8) == 255;
  set_if(m, zeros && field(m, 73, 15) == 0, field(m, 32, 32));
}

// Division starts from a reciprocal that is about right, and corrects it with integers. So only
// that sequence is followed: a conversion that rounds up, the reciprocal, and one that truncates.
enum { ROUND_UP = 2, ROUND_TO_ZERO = 3, SIZE_32 = 2, SIZE_64 = 3, RECIPROCAL = 4 };

static float as_float(uint32_t bits) {
  float number;
  memcpy(&number, &bits, sizeof number);
  return number;
}

static uint32_t float_bits(float number) {
  uint32_t bits;
  memcpy(&bits, &number, sizeof bits);
  return bits;
}

void do_to_float(Machine *m) {
  Value low = operands(m, 0).b, high = field(m, 84, 2) == SIZE_64 ? operands(m, 1).b : known(0);
  uint64_t number = (uint64_t)high.bits << 32 | low.bits;
  bool negative = field(m, 74, 1) && (field(m, 84, 2) == SIZE_64 ? high.bits : low.bits) >> 31;
  float near = (float)number;
  set_if(m,
         low.known && high.known && !negative && field(m, 84, 2) >= SIZE_32 &&
             field(m, 75, 2) == SIZE_32 && field(m, 78, 2) == ROUND_UP,
         float_bits(near) + ((long double)near < (long double)number));
  if (field(m, 75, 2) == SIZE_64) set(m, register_at(m, 16), 1, (Value){0});
}

void do_reciprocal(Machine *m) {
  Value b = operands(m, 0).b;
  bool plain = b.known && field(m, 72, 6) == RECIPROCAL << 2 && !field(m, 62, 2) &&
               isnormal(as_float(b.bits));
  set_if(m, plain, plain ? float_bits(1 / as_float(b.bits)) : 0);
}

void do_to_integer(Machine *m) {
  Value b = operands(m, 0).b;
  bool wide = field(m, 75, 2) == SIZE_64;
  float number = as_float(b.bits);
  bool plain = b.known && !field(m, 62, 2) && !field(m, 72, 1) && field(m, 84, 2) == SIZE_32 &&
               field(m, 75, 2) >= SIZE_32 && field(m, 78, 2) == ROUND_TO_ZERO && number >= 0 &&
               number < (wide ? 0x1p64F : 0x1p32F);
  Sum sum = {plain ? (uint64_t)number : 0, .unknown = !plain};
  if (wide)
    set_pair(m, &sum);
  else
    set_result(m, word_of(&sum, 0));
}
