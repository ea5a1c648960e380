// Loads and stores, parameters, and what a thread learns of its place in the launch.
#include <string.h>

#include "run/symbols/kernel/emulate/machine.h"

enum {
  OWN_BANK = 2,
  // Words of constant bank 0, before the parameters.
  BLOCK_SIZE = 0,
  GRID_SIZE = 0xc,
  STACK_POINTER = 0x28,
  STACK_TOP = 0xfff000,
  // Special registers.
  LANE = 0,
  THREAD_X = 0x21,
  BLOCK_X = 0x25,
  ZERO = 0xff,
  WARP = 32,
};

static bool is_in_pointer(const EmulatedLaunch *launch, uint32_t word) {
  return launch->pointers[word] || (4 * (word + 1) < launch->size && launch->pointers[word + 1]);
}

Value constant_at(Machine *m, uint32_t bank, uint32_t address, uint32_t bytes) {
  const EmulatedLaunch *launch = m->launch;
  uint32_t offset = address - launch->code->parameter_base;
  const SassCode *code = launch->code;
  if (bank == OWN_BANK && bytes == 4 && (size_t)address + 4 <= code->constants_size) {
    Value value = known(0);
    memcpy(&value.bits, code->constants + address, 4);
    return value;
  }
  if (bank != 0 || address % bytes) return (Value){0};
  if (offset < launch->size) {
    if (m->reached && is_in_pointer(launch, offset / 4)) return (Value){0};
    Value value = {0, bytes == 4 ? launch->pointers[offset / 4] : 0, true};
    memcpy(&value.bits, launch->parameters + offset, MIN(bytes, launch->size - offset));
    launch->words_read[offset / 4] = true;
    return value;
  }
  if (address >= GRID_SIZE + 12) return address == STACK_POINTER ? known(STACK_TOP) : (Value){0};
  uint32_t word = address < GRID_SIZE ? launch->geometry.block[(address - BLOCK_SIZE) / 4]
                                      : launch->geometry.grid[(address - GRID_SIZE) / 4];
  return known(word >> address % 4 * 8);
}

static uint32_t access_bytes(const Machine *m) {
  static const uint8_t sizes[8] = {1, 1, 2, 2, 4, 8, 16, 16};
  return sizes[field(m, 73, 3)];
}

static uint32_t access_words(const Machine *m) {
  return (access_bytes(m) + 3) / 4;
}

// A byte or half word at the bottom of `v` becomes a whole register.
static Value widened(const Machine *m, Value v) {
  if (access_bytes(m) >= 4) return v;
  uint32_t spare = 32 - 8 * access_bytes(m), raised = v.bits << spare;
  return (Value){field(m, 73, 1) ? (uint32_t)((int32_t)raised >> spare) : raised >> spare, 0,
                 v.known};
}

void do_constant(Machine *m) {
  enum { UNINDEXED = 0x0b9 };
  Value index = field(m, 0, 9) == UNINDEXED ? known(0) : get(m, register_at(m, 24), 0);
  bool plain = index.known && !field(m, 78, 2) && (m->uniform || !field(m, 91, 1));
  plain &= field(m, 0, 9) != UNINDEXED || !field(m, 91, 1);
  // An unknown element of an array may be any of the pointers.
  Value element = {0, field(m, 54, 5) == 0 ? SEVERAL_POINTERS : 0, false};
  for (uint32_t word = 0; word < access_words(m); word++) {
    uint32_t address = index.bits + signed_field(m, 38, 16) + 4 * word;
    set(m, register_at(m, 16), word,
        plain  ? widened(m, constant_at(m, field(m, 54, 5), address, MIN(access_bytes(m), 4)))
        : word ? element
               : (Value){0});
  }
}

static void forget_result(Machine *m, uint32_t words) {
  for (uint32_t word = 0; word < words; word++) set(m, field(m, 16, 8), word, (Value){0});
}

void do_shared_load(Machine *m) {
  forget_result(m, access_words(m));
}

// An address is a register or a pair, perhaps plus a uniform pair, plus an offset.
typedef struct {
  bool is_pair;
  int uniform_at;  // the uniform pair's field, or 0
  int32_t offset;
} Addressing;

static void report(Machine *m, UseKind kind, Addressing how, uint32_t bytes, Truth happens) {
  if (happens == NO || m->reached) return;
  uint32_t base = field(m, 24, 8);
  uint32_t added = how.uniform_at ? UNIFORM + field(m, how.uniform_at, 6) : REGISTERS - 1;
  Value parts[] = {get(m, base, 0), how.is_pair ? get(m, base, 1) : known(0), get(m, added, 0),
                   get(m, added, 1)};
  uint64_t address = (uint64_t)(int64_t)how.offset;
  bool is_known = true;
  for (int i = 0; i < 4; i++) {
    address += (uint64_t)parts[i].bits << i % 2 * 32;
    is_known &= parts[i].known;
  }
  uint16_t pointer = either_pointer(parts[1].pointer, parts[3].pointer);
  if (pointer && pointer != SEVERAL_POINTERS)
    m->found(m->data, &(EmulatedAccess){is_known ? address : 0, pointer - 1, bytes, kind,
                                        m->certain && m->guard == YES && happens == YES});
  else if (pointer || !is_known)
    m->result.incomplete = true;
}

static bool is_generic(const Machine *m) {
  enum { LD = 0x180, ST = 0x185, ATOM = 0x18a, ATOM_CAS = 0x18b, ATOM_FLOAT = 0x1a2 };
  uint32_t code = field(m, 0, 9);
  return code == LD || code == ST || code == ATOM || code == ATOM_CAS || code == ATOM_FLOAT;
}

// From Ampere on, the uniform pair is usually a descriptor, which adds nothing.
static Addressing plain_addressing(const Machine *m, int uniform_at) {
  bool has_uniform = field(m, 91, 1), describes = m->launch->code->arch >= 80 && field(m, 76, 1);
  bool long_offset = is_generic(m) && !has_uniform;
  return (Addressing){has_uniform ? field(m, 90, 1) : field(m, 72, 1),
                      has_uniform && !describes ? uniform_at : 0,
                      long_offset ? signed_field(m, 32, 32) : signed_field(m, 40, 24)};
}

// A generic address that comes from no parameter may be one on the stack.
static void forget_locals_if_aliased(Machine *m) {
  if (is_generic(m) && !get(m, field(m, 24, 8), 1).pointer)
    memset(m->state->locals, 0, sizeof m->state->locals);
}

void do_load(Machine *m) {
  report(m, USE_READ, plain_addressing(m, 32), access_bytes(m), field(m, 64, 4) ? MAYBE : YES);
  forget_result(m, access_words(m));
  if (!is_generic(m)) set_predicate_at(m, 81, MAYBE);
}

void do_store(Machine *m) {
  report(m, USE_WRITE, plain_addressing(m, 64), access_bytes(m), YES);
  forget_locals_if_aliased(m);
}

// Only the first four bytes of an atomic update count.
static void update(Machine *m, bool is_pair) {
  bool describes = m->launch->code->arch >= 80 && field(m, 71, 1);
  bool adds_uniform = field(m, 91, 1) && !describes;
  Addressing how = {!adds_uniform || is_pair, adds_uniform ? 64 : 0, signed_field(m, 40, 24)};
  report(m, USE_ATOMIC, how, 4, YES);
  forget_locals_if_aliased(m);
}

void do_reduce(Machine *m) {
  update(m, field(m, 90, 1));
}

void do_atomic(Machine *m) {
  update(m, field(m, 70, 1));
  forget_result(m, field(m, 73, 3) < 2 ? 1 : field(m, 16, 8) % 4 ? 2 : 4);
  set_predicate_at(m, 81, MAYBE);
}

// With a size in the address's low bits, it may read fewer bytes, or none.
void do_load_to_shared(Machine *m) {
  bool adds_uniform = field(m, 9, 3) == 7 && !field(m, 76, 1), partial = field(m, 82, 1);
  Addressing how = {field(m, 70, 1), adds_uniform ? 64 : 0, signed_field(m, 32, 12)};
  Truth happens = both(predicate_at(m, 87), partial ? MAYBE : YES);
  report(m, USE_READ, how, partial ? 1 : access_bytes(m), happens);
}

// LOCAL_WORDS or more outside the part of the stack that is kept.
static uint32_t local_index(Value address, uint32_t word) {
  return address.known ? (STACK_TOP - 1 - address.bits - 4 * word) / 4 : LOCAL_WORDS;
}

static Value local_address(const Machine *m) {
  Value base = get(m, field(m, 24, 8), 0);
  return (Value){base.bits + signed_field(m, 40, 24), 0, base.known && !field(m, 91, 1)};
}

void do_local_load(Machine *m) {
  Value address = local_address(m);
  for (uint32_t word = 0; word < access_words(m); word++) {
    uint32_t index = local_index(address, word);
    Value value = index < LOCAL_WORDS ? m->state->locals[index] : (Value){0};
    value.bits >>= address.bits % 4 * 8;
    set(m, field(m, 16, 8), word, widened(m, value));
  }
}

void do_local_store(Machine *m) {
  Value address = local_address(m);
  if (!address.known) memset(m->state->locals, 0, sizeof m->state->locals);
  for (uint32_t word = 0; word < access_words(m); word++) {
    uint32_t index = local_index(address, word);
    if (index < LOCAL_WORDS)
      store(m, &m->state->locals[index],
            access_bytes(m) < 4 ? (Value){0} : get(m, field(m, 32, 8), word));
  }
}

// Of all threads at once, only an index that has one value is known.
static Value index_on(const Machine *m, uint32_t axis) {
  const LogGeometry *geometry = &m->launch->geometry;
  uint32_t size = axis < 3 ? geometry->grid[axis % 3] : geometry->block[axis % 3];
  return m->reached && size > 1 ? (Value){0} : known(m->thread.at[axis]);
}

static Value lane(const Machine *m) {
  const uint32_t *size = m->launch->geometry.block, *at = m->thread.at + 3;
  return m->reached ? (Value){0} : known(((at[2] * size[1] + at[1]) * size[0] + at[0]) % WARP);
}

void do_special(Machine *m) {
  uint32_t which = field(m, 72, 8);
  Value value = {0};
  if (which == LANE) value = lane(m);
  if (which == ZERO) value = known(0);
  if (which - THREAD_X < 3) value = index_on(m, 3 + which - THREAD_X);
  if (which - BLOCK_X < 3) value = index_on(m, which - BLOCK_X);
  set(m, register_at(m, 16), 0, value);
}

void do_special_pair(Machine *m) {
  for (uint32_t word = 0; word <= field(m, 80, 1); word++)
    set(m, field(m, 16, 8), word, field(m, 72, 8) == ZERO ? known(0) : (Value){0});
}

void do_to_uniform(Machine *m) {
  set(m, UNIFORM + field(m, 16, 6), 0, get(m, field(m, 24, 8), 0));
  set_predicate_at(m, 81, MAYBE);
}

// What the other lanes hold is unknown, but a lane may ask for its own value.
void do_shuffle(Machine *m) {
  uint32_t form = field(m, 9, 3);
  Value from = form == 1 || form == 2 ? get(m, field(m, 32, 8), 0) : known(field(m, 53, 5));
  Value own = get(m, field(m, 24, 8), 0);
  bool by_index = field(m, 58, 2) == 0;
  set(m, field(m, 16, 8), 0,
      by_index && either(from, lane(m)).known ? own : (Value){0, own.pointer, false});
  set_predicate_at(m, 81, MAYBE);
}
