// The first pass of compiling: a chip as ops whose operands are values. A value is an input row,
// or the number of those plus the index of an op.
#pragma once

#include "chips/score/program.h"

typedef enum {
  GOAL_SCORE,    // the last op is true where data.h's last rows ask for it
  GOAL_CLASSIFY  // an op for each binary digit of the class
} Goal;

typedef struct {
  Op *ops;  // has room for emit_most_ops()
  uint32_t count;
  uint32_t digits[MAX_CLASS_DIGITS];  // the ops that hold the class
} Emitted;

size_t emit_most_ops(const gg_chip *chip);
bool emit_chip(const gg_chip *chip, Goal goal, uint32_t inputs, Emitted *result,
               gg_chips_error *error);
