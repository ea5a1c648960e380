// The state of an emulated thread, and the fields of the instruction in hand (see sass.c for its
// layout). Only this folder includes it.
#pragma once

#include "run/symbols/kernel/emulate/emulate.h"

enum {
  UNIFORM = 256,  // uniform registers follow the plain ones
  REGISTERS = UNIFORM + 64,
  UNIFORM_PREDICATE = 8,
  PREDICATES = 16,
  ALWAYS = 7,
  LOCAL_WORDS = 128,
  SEVERAL_POINTERS = UINT16_MAX,
};

typedef enum { MAYBE, NO, YES } Truth;

// Zeros mean unknown. A pointer is followed by its upper half, known or not.
typedef struct {
  uint32_t bits;
  uint16_t pointer;  // as in EmulatedLaunch.pointers
  uint16_t known;
} Value;

typedef struct {
  Value registers[REGISTERS];
  Value locals[LOCAL_WORDS];  // the top of the stack, downwards
  uint8_t predicates[PREDICATES];
} State;

typedef struct {
  const EmulatedLaunch *launch;
  ThreadIndex thread;
  AccessFunc found;
  void *data;
  Emulated result;
  State *state;
  bool certain;   // every run of the thread comes this way
  bool *reached;  // by instruction, if it stands for all threads; else NULL
  // The instruction in hand.
  unsigned __int128 bits;
  bool uniform;
  Truth guard;
} Machine;

static inline uint32_t field(const Machine *m, int first, int width) {
  return (uint32_t)((m->bits >> first) & (((uint64_t)1 << width) - 1));
}

static inline int32_t signed_field(const Machine *m, int first, int width) {
  return (int32_t)(field(m, first, width) << (32 - width)) >> (32 - width);
}

static inline Value known(uint32_t bits) {
  return (Value){bits, 0, true};
}

static inline Truth truth(bool holds) {
  return holds ? YES : NO;
}

static inline Truth negation(Truth t) {
  return t == MAYBE ? MAYBE : truth(t == NO);
}

static inline Truth both(Truth a, Truth b) {
  return a == NO || b == NO ? NO : a == YES && b == YES ? YES : MAYBE;
}

static inline uint16_t either_pointer(uint16_t a, uint16_t b) {
  return !a || a == b ? b : !b ? a : SEVERAL_POINTERS;
}

static inline Value either(Value a, Value b) {
  bool same = a.known && b.known && a.bits == b.bits;
  return (Value){same ? a.bits : 0, either_pointer(a.pointer, b.pointer), same};
}

// One word of a run of registers. The last register of each file is always zero.
static inline Value get(const Machine *m, uint32_t index, uint32_t word) {
  uint32_t zero = index < UNIFORM ? UNIFORM - 1 : REGISTERS - 1;
  return index + word >= zero ? known(0) : m->state->registers[index + word];
}

static inline void store(const Machine *m, Value *place, Value value) {
  *place = m->guard == YES ? value : either(*place, value);
}

static inline void set(Machine *m, uint32_t index, uint32_t word, Value value) {
  uint32_t zero = index < UNIFORM ? UNIFORM - 1 : REGISTERS - 1;
  if (index + word < zero) store(m, &m->state->registers[index + word], value);
}

static inline uint32_t register_at(const Machine *m, int first) {
  return (m->uniform ? UNIFORM : 0) + field(m, first, 8);
}

// Three bits name a predicate, and a fourth negates it.
static inline Truth predicate_in(const Machine *m, int first, bool uniform) {
  uint32_t index = field(m, first, 3);
  Truth t = index == ALWAYS ? YES : m->state->predicates[index + uniform * UNIFORM_PREDICATE];
  return field(m, first + 3, 1) ? negation(t) : t;
}

static inline Truth predicate_at(const Machine *m, int first) {
  return predicate_in(m, first, m->uniform);
}

static inline void store_predicate(Machine *m, uint32_t index, Truth t) {
  uint8_t *place = &m->state->predicates[index];
  *place = m->guard == YES || *place == t ? t : MAYBE;
}

static inline void set_predicate_at(Machine *m, int first, Truth t) {
  store_predicate(m, field(m, first, 3) + m->uniform * UNIFORM_PREDICATE, t);
}

// Each row of instructions.def names one of these.
typedef void Instruction(Machine *m);
// arithmetic.c
Instruction do_move, do_select, do_add, do_add3, do_add3_wide, do_scaled_add, do_multiply,
    do_multiply_wide, do_multiply_high, do_logic, do_shift, do_permute, do_extend, do_absolute,
    do_min_max, do_vector_min_max, do_add_min_max, do_half_multiply, do_to_float, do_reciprocal,
    do_to_integer;
// predicates.c
Instruction do_compare, do_predicate_logic, do_pack_predicates, do_unpack_predicates;
// memory.c
Instruction do_constant, do_load, do_store, do_atomic, do_reduce, do_load_to_shared, do_local_load,
    do_local_store, do_shared_load, do_special, do_special_pair, do_to_uniform, do_shuffle;

// memory.c. `bytes` is at most 4.
Value constant_at(Machine *m, uint32_t bank, uint32_t address, uint32_t bytes);

// arithmetic.c
typedef struct {
  Value a, b, c;
  bool minus_b, minus_c;  // where the instruction has such bits
} Operands;

Operands operands(Machine *m, uint32_t word);
