// What each machine instruction does, as far as following a pointer needs.
//
// An instruction is 128 bits: operation 0-8, operand form 9-11, guard 12-15, result 16-23, and
// operands at 24-31, 32-63 and 64-71.
#pragma once

#include "run/symbols/kernel/sass.h"

typedef enum {
  DO_OTHER,
  DO_NOTHING,
  DO_MOVE,        // b
  DO_MOVE_FIRST,  // a
  DO_EITHER,      // a or b
  DO_ADD,         // a + b
  DO_ADD3,        // a + b + c
  DO_ADD3_WIDE,
  DO_SCALED_ADD,  // (a << n) + b
  DO_MULTIPLY,    // a * b + c
  DO_MULTIPLY_WIDE,
  DO_HALF_MULTIPLY,  // with zeros, a way to load a constant
  DO_SHIFT,          // (c, a) shifted by b
  DO_LOGIC,
  DO_INDEX,  // a thread or block index
  DO_ZERO,
  DO_CONSTANT,  // from a constant bank
  DO_SHARED_LOAD,
  DO_SPILL,
  DO_UNSPILL,
  DO_GLOBAL,
  DO_TENSOR_MAP,
  DO_BULK_COPY,
  DO_BRANCH,
  DO_CALL,
  DO_FAR_CALL,
  DO_SWITCH,
  DO_STOP,
  DO_FENCE,
} Operation;

typedef struct {
  Operation operation;
  UseKind use;
} Opcode;

typedef unsigned __int128 Instruction;

static inline uint32_t instruction_field(Instruction bits, int first, int width) {
  return (uint32_t)((bits >> first) & (((uint64_t)1 << width) - 1));
}

static inline bool is_uniform(uint32_t code) {
  return code >= 0x80 && code < 0xc0;
}

Opcode opcode_of(Instruction bits);
