#include "chips/model/chip.h"

#include <stdlib.h>
#include <string.h>

const char *const GATE_NAMES[] = {"AND", "OR", "NOT", "THRESH"};

static bool check_gate(const gg_gate *gate, uint32_t index, uint32_t features,
                       gg_chips_error *error) {
  if ((unsigned)gate->kind > GG_GATE_THRESH) return FAIL(error, "g%u is of an unknown kind", index);
  if (gate->kind == GG_GATE_NOT && gate->input_count != 1) {
    return FAIL(error, "g%u: NOT takes one input, not %u", index, gate->input_count);
  }
  if (gate->input_count && !gate->inputs) return FAIL(error, "g%u: its inputs are NULL", index);
  for (uint32_t i = 0; i < gate->input_count; i++) {
    if (gate->inputs[i] < features + index) continue;
    return FAIL(error, "g%u reads signal %u, which is neither a feature nor an earlier gate", index,
                gate->inputs[i]);
  }
  return true;
}

static bool check_chip(uint32_t features, const gg_gate *gates, uint32_t gate_count,
                       uint32_t output, size_t *wires, gg_chips_error *error) {
  if (features < 1 || features > GG_CHIPS_MAX_FEATURES) {
    return FAIL(error, "a chip has 1 to %d features, not %u", GG_CHIPS_MAX_FEATURES, features);
  }
  if (gate_count > GG_CHIPS_MAX_GATES) {
    return FAIL(error, "a chip has at most %d gates, not %u", GG_CHIPS_MAX_GATES, gate_count);
  }
  if (gate_count && !gates) return FAIL(error, "the gates are NULL");
  for (uint32_t i = 0; i < gate_count; i++) {
    *wires += gates[i].input_count;
    if (*wires > GG_CHIPS_MAX_WIRES) {
      return FAIL(error, "a chip has at most %d gate inputs in all", GG_CHIPS_MAX_WIRES);
    }
    if (!check_gate(&gates[i], i, features, error)) return false;
  }
  return output < features + gate_count ||
         FAIL(error, "the output, signal %u, is neither a feature nor a gate", output);
}

static void mark_live(gg_chip *chip) {
  if (chip->output >= chip->features) chip->live[chip->output - chip->features] = true;
  for (uint32_t g = chip->gate_count; g-- > 0;) {
    if (!chip->live[g]) continue;
    chip->live_count++;
    const gg_gate *gate = &chip->gates[g];
    for (uint32_t i = 0; i < gate->input_count; i++) {
      if (gate->inputs[i] >= chip->features) chip->live[gate->inputs[i] - chip->features] = true;
    }
  }
}

gg_chip *gg_chip_new(uint32_t features, const gg_gate *gates, uint32_t gate_count, uint32_t output,
                     gg_chips_error *error) {
  size_t wires = 0;
  if (!check_chip(features, gates, gate_count, output, &wires, error)) return NULL;
  gg_chip *chip = chips_alloc(1, sizeof *chip, error);
  if (!chip) return NULL;
  *chip = (gg_chip){.features = features, .gate_count = gate_count, .output = output};
  chip->gates = chips_alloc(gate_count, sizeof *chip->gates, error);
  chip->live = chips_alloc(gate_count, sizeof *chip->live, error);
  chip->wires = chips_alloc(wires, sizeof *chip->wires, error);
  if (!chip->gates || !chip->live || !chip->wires) {
    gg_chip_free(chip);
    return NULL;
  }
  uint32_t *wire = chip->wires;
  for (uint32_t g = 0; g < gate_count; g++) {
    chip->gates[g] = gates[g];
    chip->gates[g].inputs = wire;
    for (uint32_t i = 0; i < gates[g].input_count; i++) *wire++ = gates[g].inputs[i];
  }
  mark_live(chip);
  return chip;
}

void gg_chip_free(gg_chip *chip) {
  if (!chip) return;
  encoding_free(chip->encoding);
  free(chip->gates);
  free(chip->live);
  free(chip->wires);
  free(chip);
}

uint32_t gg_chip_features(const gg_chip *chip) {
  return chip->features;
}

uint32_t gg_chip_gate_count(const gg_chip *chip) {
  return chip->gate_count;
}

uint32_t gg_chip_live_gates(const gg_chip *chip) {
  return chip->live_count;
}

const gg_gate *gg_chip_gates(const gg_chip *chip) {
  return chip->gates;
}

uint32_t gg_chip_output(const gg_chip *chip) {
  return chip->output;
}

const char *gg_chip_class_name(const gg_chip *chip, bool output) {
  if (chip->encoding) return chip->encoding->classes[output];
  return output ? "1" : "0";
}

bool gg_chip_same_encoding(const gg_chip *a, const gg_chip *b) {
  return a->features == b->features && encoding_equal(a->encoding, b->encoding);
}

uint32_t gate_threshold(const gg_gate *gate) {
  if (gate->kind == GG_GATE_THRESH) return gate->k;
  return gate->kind == GG_GATE_AND ? gate->input_count : 1;
}

bool gg_chip_run(const gg_chip *chip, uint8_t *signals) {
  for (uint32_t g = 0; g < chip->gate_count; g++) {
    const gg_gate *gate = &chip->gates[g];
    uint32_t ones = 0;
    for (uint32_t i = 0; i < gate->input_count; i++) ones += signals[gate->inputs[i]];
    signals[chip->features + g] = gate->kind == GG_GATE_NOT ? !ones : ones >= gate_threshold(gate);
  }
  return signals[chip->output];
}

bool builder_add_input(ChipBuilder *builder, uint32_t signal, gg_chips_error *error) {
  if (builder->wire_count == GG_CHIPS_MAX_WIRES) {
    return FAIL(error, "a chip has at most %d gate inputs in all", GG_CHIPS_MAX_WIRES);
  }
  if (!chips_reserve(&builder->wires, &builder->wire_capacity, builder->wire_count + 1,
                     sizeof *builder->wires, error)) {
    return false;
  }
  builder->wires[builder->wire_count++] = signal;
  return true;
}

bool builder_add_gate(ChipBuilder *builder, gg_gate_kind kind, uint32_t k, gg_chips_error *error) {
  if (!chips_reserve(&builder->gates, &builder->gate_capacity, builder->gate_count + 1,
                     sizeof *builder->gates, error)) {
    return false;
  }
  uint32_t inputs = builder->wire_count - builder->wires_taken;
  builder->gates[builder->gate_count++] = (gg_gate){kind, k, inputs, NULL};
  builder->wires_taken = builder->wire_count;
  return true;
}

gg_chip *builder_finish(ChipBuilder *builder, uint32_t output, gg_chips_error *error) {
  size_t first = 0;
  for (size_t g = 0; g < builder->gate_count; g++) {
    if (builder->wires) builder->gates[g].inputs = builder->wires + first;
    first += builder->gates[g].input_count;
  }
  return gg_chip_new(builder->features, builder->gates, builder->gate_count, output, error);
}

void builder_clear(ChipBuilder *builder) {
  free(builder->gates);
  free(builder->wires);
}
