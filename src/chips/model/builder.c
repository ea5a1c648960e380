#include <stdlib.h>

#include "chips/model/chip.h"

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

bool builder_add_term(ChipBuilder *builder, int32_t weight, uint32_t signal,
                      gg_chips_error *error) {
  if (builder->term_count == GG_CHIPS_MAX_TERMS)
    return FAIL(error, "a chip's scores have at most %d terms in all", GG_CHIPS_MAX_TERMS);
  if (!chips_reserve(&builder->terms, &builder->term_capacity, builder->term_count + 1,
                     sizeof *builder->terms, error)) {
    return false;
  }
  builder->terms[builder->term_count++] = (gg_term){weight, signal};
  return true;
}

void builder_add_score(ChipBuilder *builder, int32_t bias) {
  uint32_t terms = builder->term_count - builder->terms_taken;
  builder->scores[builder->score_count++] = (gg_score){bias, terms, NULL};
  builder->terms_taken = builder->term_count;
}

gg_chip *builder_finish(ChipBuilder *builder, uint32_t output, gg_chips_error *error) {
  size_t first = 0;
  for (size_t g = 0; g < builder->gate_count; g++) {
    if (builder->wires) builder->gates[g].inputs = builder->wires + first;
    first += builder->gates[g].input_count;
  }
  if (!builder->score_count)
    return gg_chip_new(builder->features, builder->gates, builder->gate_count, output, error);
  first = 0;
  for (size_t c = 0; c < builder->score_count; c++) {
    if (builder->terms) builder->scores[c].terms = builder->terms + first;
    first += builder->scores[c].term_count;
  }
  return gg_chip_new_scored(builder->features, builder->gates, builder->gate_count, builder->scores,
                            builder->score_count, error);
}

void builder_clear(ChipBuilder *builder) {
  free(builder->gates);
  free(builder->wires);
  free(builder->terms);
}
