// Chips compiled to three-input ops, back to back.
#pragma once

#include "chips/score/op.h"
#include "chips/support.h"

typedef struct {
  uint32_t chips, features;
  uint32_t slots;    // the most that any chip needs
  uint32_t longest;  // the most ops in one chip
} ProgramShape;

typedef struct {
  ProgramShape shape;
  Op *ops;
  size_t op_count, op_capacity;
  uint32_t *starts;  // chip i is ops[starts[i]] up to ops[starts[i + 1]]
} Program;

// Call program_clear whether or not this succeeds.
bool program_compile(Program *program, const gg_chip *const *chips, size_t count,
                     gg_chips_error *error);
void program_clear(Program *program);
