// Chips compiled to three-input ops, back to back.
#pragma once

#include "chips/score/op.h"
#include "chips/support.h"

enum { MAX_CLASS_DIGITS = 8 };

typedef struct {
  uint32_t chips, classes;
  uint32_t features;  // the rows that it reads, with those of the label if it compares
  uint32_t slots;     // the most that any chip needs
  uint32_t longest;   // the most ops in one chip
} ProgramShape;

typedef struct {
  ProgramShape shape;
  Op *ops;
  size_t op_count, op_capacity;
  uint32_t *starts;                   // chip i is ops[starts[i]] up to ops[starts[i + 1]]
  uint32_t digits[MAX_CLASS_DIGITS];  // of a classifier: the op for each binary digit of the class
} Program;

// Call program_clear whether or not these succeed. The first is for scoring, and the second reads
// no labels.
bool program_compile(Program *program, const gg_chip *const *chips, size_t count,
                     gg_chips_error *error);
bool program_compile_classifier(Program *program, const gg_chip *chip, gg_chips_error *error);
void program_clear(Program *program);
