// Turns the champion into gates: each node by its recipe, and each NOT and tally when it is first
// needed, so that none is dead. count_live in edit.h counts the same gates.
#include <stdlib.h>

#include "chips/model/chip.h"
#include "chips/search/recipes.h"
#include "chips/search/search.h"

enum { MAX_RECIPE_INPUTS = 16 };
static const uint32_t UNBUILT = UINT32_MAX;

typedef struct {
  const CircuitSearch *search;
  ChipBuilder chip;
  uint32_t signals[2 * MAX_SIGNALS];  // in the chip, for each literal
  bool failed;
} Synthesis;

// Writes a threshold as AND or OR where it is one.
static uint32_t add_gate(Synthesis *out, gg_gate_kind kind, uint32_t k, const uint32_t *inputs,
                         uint32_t count) {
  if (kind == GG_GATE_THRESH && k == count) kind = GG_GATE_AND;
  if (kind == GG_GATE_THRESH && k == 1) kind = GG_GATE_OR;
  for (uint32_t i = 0; i < count; i++)
    out->failed |= !builder_add_input(&out->chip, inputs[i], NULL);
  out->failed |= !builder_add_gate(&out->chip, kind, kind == GG_GATE_THRESH ? k : 0, NULL);
  return out->chip.features + out->chip.gate_count - 1;
}

static uint32_t add_tally(Synthesis *out, uint32_t signal) {
  uint32_t features[MAX_TALLIES];
  for (uint32_t f = 0; f < out->chip.features; f++) features[f] = f;
  uint32_t k = out->search->tally_k[signal - out->search->rules.first_tally];
  return add_gate(out, GG_GATE_THRESH, k, features, out->chip.features);
}

static uint32_t chip_signal(Synthesis *out, uint32_t signal, bool inverted) {
  uint32_t *plain = &out->signals[2 * signal], *inverse = plain + 1;
  if (*plain == UNBUILT) *plain = add_tally(out, signal);
  if (inverted && *inverse == UNBUILT) *inverse = add_gate(out, GG_GATE_NOT, 0, plain, 1);
  return inverted ? *inverse : *plain;
}

static uint32_t add_threshold(Synthesis *out, Node node, Threshold gate, uint32_t helper) {
  uint32_t inputs[MAX_RECIPE_INPUTS], count = 0;
  if (gate.weights[3] < 0) helper = add_gate(out, GG_GATE_NOT, 0, &helper, 1);
  for (int i = 0; i < 4; i++) {
    for (int repeat = 0; repeat < abs(gate.weights[i]); repeat++) {
      inputs[count++] = i == 3 ? helper : chip_signal(out, node.in[i], gate.weights[i] < 0);
    }
  }
  return add_gate(out, GG_GATE_THRESH, gate.k, inputs, count);
}

static uint32_t add_genome(Synthesis *out, const Genome *genome) {
  uint32_t last = genome->score.count - 1;
  for (uint32_t i = 0; i < last; i++) {
    Node node = genome->nodes[i];
    const Recipe *recipe = &recipes_get()[node.table];
    uint32_t helper = recipe->gate.weights[3] ? add_threshold(out, node, recipe->helper, 0) : 0;
    uint32_t signal = add_threshold(out, node, recipe->gate, helper);
    out->signals[2 * (out->search->rules.first_node + i)] = signal;
  }
  Node output = genome->nodes[last];
  bool inverted = output.table == TABLE_INVERT;
  if (output.in[0] != SIGNAL_FALSE) return chip_signal(out, output.in[0], inverted);
  return add_gate(out, GG_GATE_THRESH, inverted ? 0 : 2, (uint32_t[]){0}, 1);
}

gg_chip *circuit_best(const CircuitSearch *search, gg_chips_error *error) {
  Synthesis *out = chips_alloc(1, sizeof *out, error);
  if (!out) return NULL;
  out->search = search;
  out->chip.features = search->rules.first_tally - FIRST_FEATURE;
  for (size_t i = 0; i < COUNT_OF(out->signals); i++) out->signals[i] = UNBUILT;
  for (uint32_t f = 0; f < out->chip.features; f++) out->signals[2 * (FIRST_FEATURE + f)] = f;
  uint32_t output = add_genome(out, &search->champion);
  if (out->failed) chips_set_error(error, "out of memory");
  gg_chip *chip = out->failed ? NULL : builder_finish(&out->chip, output, error);
  builder_clear(&out->chip);
  free(out);
  return chip;
}
