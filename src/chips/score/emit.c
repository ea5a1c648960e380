// Walks depth first from the output, which leaves out dead gates and puts most results just before
// an op that reads them. Wide thresholds and scores are added up with full adders.
#include "chips/score/emit.h"

#include <stdlib.h>
#include <string.h>

#include "chips/model/chip.h"

enum { COUNT_BITS = 32 };
static const uint32_t NONE = UINT32_MAX;

typedef struct {
  uint32_t gate, next_input;
} Visit;

typedef struct {
  const gg_chip *chip;
  uint32_t inputs;
  Op *ops;
  uint32_t count;
  uint32_t *gate_values;
  Visit *stack;
} Emitter;

static uint32_t emit(Emitter *out, OpKind kind, uint32_t a, uint32_t b, uint32_t c) {
  out->ops[out->count] = (Op){a, b, c, kind};
  return out->inputs + out->count++;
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

static uint32_t emit_signal(Emitter *out, uint32_t signal) {
  const gg_chip *chip = out->chip;
  if (signal < chip->features) return signal;
  uint32_t *value = &out->gate_values[signal - chip->features];
  out->stack[0] = (Visit){signal - chip->features, 0};
  for (size_t depth = *value == NONE; depth > 0;) {
    Visit *visit = &out->stack[depth - 1];
    const gg_gate *gate = &chip->gates[visit->gate];
    if (visit->next_input == gate->input_count) {
      out->gate_values[visit->gate] = emit_gate(out, gate);
      depth--;
    } else if (input_value(out, gate, visit->next_input++) == NONE) {
      out->stack[depth++] = (Visit){gate->inputs[visit->next_input - 1] - chip->features, 0};
    }
  }
  return *value;
}

static uint32_t emit_not(Emitter *out, uint32_t value) {
  return emit(out, OP_NOT, value, 0, 0);
}

static uint32_t emit_two(Emitter *out, OpKind kind, uint32_t a, uint32_t b) {
  return emit(out, kind, a, b, b);
}

// What a score is when every term is at its lowest, and at its highest.
static int32_t score_bound(const gg_score *score, int sign) {
  int32_t bound = score->bias;
  for (uint32_t t = 0; t < score->term_count; t++) {
    if (score->terms[t].weight * sign > 0) bound += score->terms[t].weight;
  }
  return bound;
}

// Scores are added up from the lowest that any can be, so that no number is negative.
typedef struct {
  int32_t floor;
  int bits;
  uint32_t zero, one;
} Scale;

static void add_weighted(Emitter *out, Counter *counter, uint32_t value, uint32_t weight) {
  for (int bit = 0; weight >> bit; bit++) {
    if (weight >> bit & 1) counter_add(out, counter, bit, value);
  }
}

static void emit_score(Emitter *out, const gg_score *score, Scale scale, uint32_t *digits) {
  Counter counter = {0};
  add_weighted(out, &counter, scale.one, score_bound(score, -1) - scale.floor);
  for (const gg_term *term = score->terms; term < score->terms + score->term_count; term++) {
    uint32_t value = emit_signal(out, term->signal);
    add_weighted(out, &counter, term->weight < 0 ? emit_not(out, value) : value, abs(term->weight));
  }
  for (int bit = 0; bit < scale.bits; bit++) {
    if (counter.filled[bit] == 2) counter_add(out, &counter, bit, scale.zero);
    digits[bit] = counter.filled[bit] ? counter.waiting[bit][0] : scale.zero;
  }
}

static Scale emit_scale(Emitter *out) {
  int32_t floor = INT32_MAX, ceiling = INT32_MIN;
  for (uint32_t c = 0; c < out->chip->classes; c++) {
    floor = MIN_OF(floor, score_bound(&out->chip->scores[c], -1));
    ceiling = MAX_OF(ceiling, score_bound(&out->chip->scores[c], 1));
  }
  uint32_t zero = emit_constant(out, false);
  return (Scale){floor, 32 - __builtin_clz((ceiling - floor) | 1), zero, emit_not(out, zero)};
}

// Each class in turn takes over where its score is above the best so far.
static void emit_highest(Emitter *out, uint32_t *winner) {
  const gg_chip *chip = out->chip;
  Scale scale = emit_scale(out);
  uint32_t best[COUNT_BITS], next[COUNT_BITS];
  emit_score(out, &chip->scores[0], scale, best);
  for (uint32_t d = 0; d < class_digits(chip->classes); d++) winner[d] = scale.zero;
  for (uint32_t c = 1; c < chip->classes; c++) {
    emit_score(out, &chip->scores[c], scale, next);
    uint32_t above = scale.zero;
    for (int bit = 0; bit < scale.bits; bit++)
      above = emit(out, OP_MAJORITY, emit_not(out, best[bit]), next[bit], above);
    uint32_t stays = emit_not(out, above);
    for (int bit = 0; c + 1 < chip->classes && bit < scale.bits; bit++) {
      uint32_t kept = emit_two(out, OP_AND, best[bit], stays);
      best[bit] = emit_two(out, OP_OR, emit_two(out, OP_AND, next[bit], above), kept);
    }
    for (uint32_t d = 0; d < class_digits(chip->classes); d++) {
      winner[d] = c >> d & 1 ? emit_two(out, OP_OR, winner[d], above)
                             : emit_two(out, OP_AND, winner[d], stays);
    }
  }
}

static void emit_comparison(Emitter *out, const uint32_t *winner) {
  uint32_t one = emit_constant(out, true), equal = one;
  for (uint32_t d = 0; d < class_digits(out->chip->classes); d++)
    equal =
        emit_two(out, OP_AND, emit(out, OP_XOR, winner[d], out->chip->features + d, one), equal);
}

size_t emit_most_ops(const gg_chip *chip) {
  size_t total = 1;
  for (uint32_t g = 0; g < chip->gate_count; g++) {
    if (chip->live[g]) total += 4 * (size_t)chip->gates[g].input_count + 2;
  }
  for (uint32_t c = 0; chip->scores && c < chip->classes; c++) {
    total += 12 * COUNT_BITS;
    for (uint32_t t = 0; t < chip->scores[c].term_count; t++)
      total += 1 + 2 * __builtin_popcount(abs(chip->scores[c].terms[t].weight));
  }
  return total;
}

bool emit_chip(const gg_chip *chip, Goal goal, uint32_t inputs, Emitted *result,
               gg_chips_error *error) {
  Emitter out = {chip,
                 inputs,
                 result->ops,
                 0,
                 chips_alloc(chip->gate_count, sizeof *out.gate_values, error),
                 chips_alloc(chip->gate_count + 1, sizeof *out.stack, error)};
  bool ok = out.gate_values && out.stack;
  if (ok) {
    memset(out.gate_values, 0xff, chip->gate_count * sizeof *out.gate_values);
    uint32_t *digits = result->digits;
    if (chip->scores) {
      emit_highest(&out, digits);
      if (goal == GOAL_SCORE) emit_comparison(&out, digits);
    } else {
      digits[0] = emit_signal(&out, chip->output);
      if (digits[0] < inputs) digits[0] = emit_two(&out, OP_AND, digits[0], digits[0]);
    }
    for (uint32_t d = 0; d < class_digits(chip->classes); d++) digits[d] -= inputs;
    result->count = out.count;
  }
  free(out.gate_values);
  free(out.stack);
  return ok;
}
