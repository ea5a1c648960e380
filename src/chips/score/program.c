// Compiles a chip in two passes. The first walks depth first from the output, which leaves out
// dead gates and puts most results just before an op that reads them, and emits ops whose operands
// are values: a feature, or features + the index of an op. The second gives each value a slot for
// as long as it is needed. Fewer slots let a GPU keep more warps busy.
#include "chips/score/program.h"

#include <stdlib.h>

#include "chips/model/chip.h"

enum { MAX_PROGRAM_OPS = 1 << 28, COUNT_BITS = 32 };
static const uint32_t NONE = UINT32_MAX;

typedef struct {
  const gg_chip *chip;
  Op *ops;
  uint32_t count;
  uint32_t *gate_values;
} Emitter;

static uint32_t emit(Emitter *out, OpKind kind, uint32_t a, uint32_t b, uint32_t c) {
  out->ops[out->count] = (Op){a, b, c, kind};
  return out->chip->features + out->count++;
}

static uint32_t input_value(const Emitter *out, const gg_gate *gate, uint32_t input) {
  uint32_t signal = gate->inputs[MIN_OF(input, gate->input_count - 1)];
  return signal < out->chip->features ? signal : out->gate_values[signal - out->chip->features];
}

static uint32_t emit_constant(Emitter *out, bool value) {
  uint32_t zero = emit(out, OP_FALSE, 0, 0, 0);
  return value ? emit(out, OP_NOT, zero, 0, 0) : zero;
}

static uint32_t emit_chain(Emitter *out, OpKind kind, const gg_gate *gate) {
  uint32_t value = input_value(out, gate, 0), next = 1;
  do {
    value = emit(out, kind, value, input_value(out, gate, next), input_value(out, gate, next + 1));
    next += 2;
  } while (next < gate->input_count);
  return value;
}

// A binary count in the making: up to two values of each weight wait for a third.
typedef struct {
  uint32_t waiting[COUNT_BITS][2];
  uint8_t filled[COUNT_BITS];
} Counter;

static void counter_add(Emitter *out, Counter *counter, int bit, uint32_t value) {
  for (; counter->filled[bit] == 2; bit++) {
    uint32_t *pair = counter->waiting[bit];
    uint32_t sum = emit(out, OP_XOR, value, pair[0], pair[1]);
    value = emit(out, OP_MAJORITY, value, pair[0], pair[1]);
    pair[0] = sum;
    counter->filled[bit] = 1;
  }
  counter->waiting[bit][counter->filled[bit]++] = value;
}

// Counts the inputs with full adders, and compares with k from the lowest bit up.
static uint32_t emit_threshold(Emitter *out, const gg_gate *gate) {
  Counter counter = {0};
  for (uint32_t i = 0; i < gate->input_count; i++) {
    counter_add(out, &counter, 0, input_value(out, gate, i));
  }
  uint32_t enough = NONE;
  for (int bit = 0; counter.filled[bit]; bit++) {
    if (counter.filled[bit] == 2) counter_add(out, &counter, bit, emit_constant(out, false));
    uint32_t digit = counter.waiting[bit][0];
    bool needed = gate->k >> bit & 1;
    if (enough != NONE) {
      enough = emit(out, needed ? OP_AND : OP_OR, enough, digit, digit);
    } else if (needed) {
      enough = emit(out, OP_AND, digit, digit, digit);
    }
  }
  return enough;
}

static uint32_t emit_gate(Emitter *out, const gg_gate *gate) {
  if (gate->kind == GG_GATE_NOT) return emit(out, OP_NOT, input_value(out, gate, 0), 0, 0);
  uint32_t k = gate_threshold(gate), inputs = gate->input_count;
  if (k == 0 || k > inputs) return emit_constant(out, k == 0);
  if (k == 1 || k == inputs) return emit_chain(out, k == 1 ? OP_OR : OP_AND, gate);
  return inputs == 3 ? emit_chain(out, OP_MAJORITY, gate) : emit_threshold(out, gate);
}

typedef struct {
  uint32_t gate, next_input;
} Visit;

static void emit_from_output(Emitter *out, Visit *stack) {
  const gg_chip *chip = out->chip;
  if (chip->output < chip->features) {
    emit(out, OP_AND, chip->output, chip->output, chip->output);
    return;
  }
  stack[0] = (Visit){chip->output - chip->features, 0};
  for (size_t depth = 1; depth > 0;) {
    Visit *visit = &stack[depth - 1];
    const gg_gate *gate = &chip->gates[visit->gate];
    if (visit->next_input == gate->input_count) {
      out->gate_values[visit->gate] = emit_gate(out, gate);
      depth--;
    } else if (input_value(out, gate, visit->next_input++) == NONE) {
      stack[depth++] = (Visit){gate->inputs[visit->next_input - 1] - chip->features, 0};
    }
  }
}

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

static size_t most_ops(const gg_chip *chip) {
  size_t total = 1;
  for (uint32_t g = 0; g < chip->gate_count; g++) {
    if (chip->live[g]) total += 4 * (size_t)chip->gates[g].input_count + 2;
  }
  return total;
}

static bool append_chip(Program *program, const gg_chip *chip, gg_chips_error *error) {
  size_t most = most_ops(chip);
  if (program->op_count + most > MAX_PROGRAM_OPS) return FAIL(error, "the batch is too large");
  if (!chips_reserve(&program->ops, &program->op_capacity, program->op_count + most, sizeof(Op),
                     error)) {
    return false;
  }
  uint32_t *gate_values = chips_alloc(chip->gate_count, sizeof *gate_values, error);
  Visit *stack = chips_alloc(chip->gate_count, sizeof *stack, error);
  Value *values = chips_alloc(most, sizeof *values, error);
  uint32_t *free_rows = chips_alloc(most, sizeof *free_rows, error);
  bool ok = gate_values && stack && values && free_rows;
  if (ok) {
    for (uint32_t g = 0; g < chip->gate_count; g++) gate_values[g] = NONE;
    Emitter out = {chip, program->ops + program->op_count, 0, gate_values};
    emit_from_output(&out, stack);
    find_readers(out.ops, out.count, chip->features, values);
    uint32_t slots = assign_slots(out.ops, out.count, chip->features, values, free_rows);
    program->shape.slots = MAX_OF(program->shape.slots, slots);
    program->shape.longest = MAX_OF(program->shape.longest, out.count);
    program->op_count += out.count;
  }
  free(gate_values);
  free(stack);
  free(values);
  free(free_rows);
  return ok;
}

bool program_compile(Program *program, const gg_chip *const *chips, size_t count,
                     gg_chips_error *error) {
  *program = (Program){0};
  if (count == 0) return FAIL(error, "a batch needs at least one chip");
  program->shape = (ProgramShape){.chips = count, .features = chips[0]->features};
  program->starts = chips_alloc(count + 1, sizeof *program->starts, error);
  if (!program->starts) return false;
  for (size_t i = 0; i < count; i++) {
    if (chips[i]->features != program->shape.features) {
      return FAIL(error, "chip %zu of the batch has %u features, but the first has %u", i,
                  chips[i]->features, program->shape.features);
    }
    if (!append_chip(program, chips[i], error)) return false;
    program->starts[i + 1] = program->op_count;
  }
  return true;
}

void program_clear(Program *program) {
  free(program->ops);
  free(program->starts);
}
