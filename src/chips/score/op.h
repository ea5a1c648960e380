// The instruction that every back end interprets. CUDA includes this; webgpu_score.wgsl mirrors it.
#pragma once

#include <stdint.h>

// Samples are scored a tile at a time: 4096 of them, which is 128 for each thread of a warp.
enum { TILE_WORDS = 128 };

typedef enum { OP_AND, OP_OR, OP_MAJORITY, OP_XOR, OP_NOT, OP_FALSE } OpKind;

enum {
  OP_KIND_MASK = 7,
  // Two hints, for an interpreter that keeps the last result in registers. Others ignore both.
  OP_A_IS_LAST = 8,  // `a` is the last op's result
  OP_UNSTORED = 16,  // the result is read only that way
  OP_TARGET_SHIFT = 8,
};

// Operands and the target are rows: the features, then slots that are reused. A chip's output is
// the result of its last op.
typedef struct {
  uint32_t a, b, c;
  uint32_t code;  // kind | hints | target << OP_TARGET_SHIFT
} Op;
