// Compiles a chip in two passes. The first (emit.c) makes ops whose operands are values. The second
// gives each value a slot for as long as it is needed. Fewer slots let a GPU keep more warps busy.
#include "chips/score/program.h"

#include <stdlib.h>
#include <string.h>

#include "chips/model/chip.h"
#include "chips/score/emit.h"

enum { MAX_PROGRAM_OPS = 1 << 28 };
static const uint32_t NONE = UINT32_MAX;

// Every kind but NOT treats its operands alike, so any of them can be `a`.
static void prefer_last_result(Op *op, uint32_t last) {
  if (op->b == last) {
    op->b = op->a;
    op->a = last;
  } else if (op->c == last) {
    op->c = op->a;
    op->a = last;
  }
  if (op->a == last) op->code |= OP_A_IS_LAST;
}

typedef struct {
  uint32_t last_reader;  // the index of an op; the value's own if nothing reads it
  uint32_t row;
  bool stored;
} Value;

static void find_readers(Op *ops, uint32_t count, uint32_t features, Value *values) {
  for (uint32_t i = 0; i < count; i++) {
    if (i > 0) prefer_last_result(&ops[i], features + i - 1);
    values[i].last_reader = i;
    const uint32_t operands[] = {ops[i].a, ops[i].b, ops[i].c};
    for (int o = 0; o < 3; o++) {
      if (operands[o] < features) continue;
      values[operands[o] - features].last_reader = i;
      values[operands[o] - features].stored |= o > 0 || !(ops[i].code & OP_A_IS_LAST);
    }
  }
}

// Returns the number of slots.
static uint32_t assign_slots(Op *ops, uint32_t count, uint32_t features, Value *values,
                             uint32_t *free_rows) {
  uint32_t slots = 0, free_count = 0;
  for (uint32_t i = 0; i < count; i++) {
    uint32_t *operands[] = {&ops[i].a, &ops[i].b, &ops[i].c};
    for (int o = 0; o < 3; o++) {
      if (*operands[o] < features) continue;
      Value *value = &values[*operands[o] - features];
      *operands[o] = value->row;
      if (value->last_reader != i) continue;
      value->last_reader = NONE;
      free_rows[free_count++] = value->row;
    }
    values[i].row = free_count ? free_rows[--free_count] : features + slots++;
    ops[i].code |= values[i].row << OP_TARGET_SHIFT | (values[i].stored ? 0 : OP_UNSTORED);
    if (values[i].last_reader == i) free_rows[free_count++] = values[i].row;
  }
  return slots;
}

static bool append_chip(Program *program, const gg_chip *chip, Goal goal, gg_chips_error *error) {
  size_t most = emit_most_ops(chip);
  if (program->op_count + most > MAX_PROGRAM_OPS) return FAIL(error, "the batch is too large");
  if (!chips_reserve(&program->ops, &program->op_capacity, program->op_count + most, sizeof(Op),
                     error)) {
    return false;
  }
  uint32_t inputs = program->shape.features;
  Emitted out = {.ops = program->ops + program->op_count};
  Value *values = chips_alloc(most, sizeof *values, error);
  uint32_t *free_rows = chips_alloc(most, sizeof *free_rows, error);
  bool ok = values && free_rows && emit_chip(chip, goal, inputs, &out, error);
  if (ok) {
    find_readers(out.ops, out.count, inputs, values);
    // The class's digits keep their slots to the end.
    for (uint32_t d = 0; goal == GOAL_CLASSIFY && d < class_digits(chip->classes); d++)
      values[out.digits[d]] = (Value){.last_reader = NONE, .stored = true};
    memcpy(program->digits, out.digits, sizeof out.digits);
    uint32_t slots = assign_slots(out.ops, out.count, inputs, values, free_rows);
    program->shape.slots = MAX_OF(program->shape.slots, slots);
    program->shape.longest = MAX_OF(program->shape.longest, out.count);
    program->op_count += out.count;
  }
  free(values);
  free(free_rows);
  return ok;
}

bool program_compile(Program *program, const gg_chip *const *chips, size_t count,
                     gg_chips_error *error) {
  *program = (Program){0};
  if (count == 0) return FAIL(error, "a batch needs at least one chip");
  const gg_chip *first = chips[0];
  program->shape = (ProgramShape){.chips = count,
                                  .features = first->features + label_rows(first->classes),
                                  .classes = first->classes};
  program->starts = chips_alloc(count + 1, sizeof *program->starts, error);
  if (!program->starts) return false;
  for (size_t i = 0; i < count; i++) {
    if (chips[i]->features != first->features) {
      return FAIL(error, "chip %zu of the batch has %u features, but the first has %u", i,
                  chips[i]->features, first->features);
    }
    if (chips[i]->classes != first->classes) {
      return FAIL(error, "chip %zu of the batch has %u classes, but the first has %u", i,
                  chips[i]->classes, first->classes);
    }
    if (!append_chip(program, chips[i], GOAL_SCORE, error)) return false;
    program->starts[i + 1] = program->op_count;
  }
  return true;
}

bool program_compile_classifier(Program *program, const gg_chip *chip, gg_chips_error *error) {
  *program = (Program){.shape = {.chips = 1, .features = chip->features, .classes = chip->classes}};
  return append_chip(program, chip, GOAL_CLASSIFY, error);
}

void program_clear(Program *program) {
  free(program->ops);
  free(program->starts);
}
