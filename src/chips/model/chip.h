// A chip in memory. Each one came through gg_chip_new, so no later stage checks again.
#pragma once

#include <stdio.h>

#include "chips/model/encoding.h"

struct gg_chip {
  uint32_t features, gate_count, output;
  uint32_t live_count;
  gg_gate *gates;
  bool *live;          // for each gate, whether the output depends on it
  uint32_t *wires;     // every gate's inputs
  Encoding *encoding;  // or NULL
};

extern const char *const GATE_NAMES[GG_GATE_THRESH + 1];

// Collects gates whose number is not known beforehand. Start it zeroed, but for `features`.
typedef struct {
  uint32_t features;
  gg_gate *gates;
  uint32_t *wires;
  size_t gate_count, gate_capacity, wire_count, wire_capacity;
  size_t wires_taken;  // by the gates so far
} ChipBuilder;

bool builder_add_input(ChipBuilder *builder, uint32_t signal, gg_chips_error *error);
// The gate takes the inputs added since the last one.
bool builder_add_gate(ChipBuilder *builder, gg_gate_kind kind, uint32_t k, gg_chips_error *error);
gg_chip *builder_finish(ChipBuilder *builder, uint32_t output, gg_chips_error *error);
void builder_clear(ChipBuilder *builder);

// How many of its inputs make an AND, OR or THRESH gate true.
uint32_t gate_threshold(const gg_gate *gate);

// Writes "f3" or "g7".
void chip_print_signal(FILE *out, const gg_chip *chip, uint32_t signal);
bool chip_print_text(FILE *out, const gg_chip *chip, const char *name);
