// A chip in memory. Each one came through gg_chip_new, so no later stage checks again.
#pragma once

#include <stdio.h>

#include "chips/model/encoding.h"

struct gg_chip {
  uint32_t features, gate_count, output;
  uint32_t classes, live_count;
  gg_gate *gates;
  bool *live;          // for each gate, whether the output depends on it
  uint32_t *wires;     // every gate's inputs
  gg_score *scores;    // one for each class; NULL for two, which `output` tells apart
  gg_term *terms;      // of every score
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
  gg_score scores[GG_CHIPS_MAX_CLASSES];
  gg_term *terms;
  size_t score_count, term_count, term_capacity, terms_taken;
} ChipBuilder;

bool builder_add_input(ChipBuilder *builder, uint32_t signal, gg_chips_error *error);
// The gate takes the inputs added since the last one.
bool builder_add_gate(ChipBuilder *builder, gg_gate_kind kind, uint32_t k, gg_chips_error *error);
bool builder_add_term(ChipBuilder *builder, int32_t weight, uint32_t signal, gg_chips_error *error);
// The score takes the terms added since the last one.
void builder_add_score(ChipBuilder *builder, int32_t bias);
// `output` is not used if there are scores.
gg_chip *builder_finish(ChipBuilder *builder, uint32_t output, gg_chips_error *error);
void builder_clear(ChipBuilder *builder);

// How many of its inputs make an AND, OR or THRESH gate true.
uint32_t gate_threshold(const gg_gate *gate);

// The live gates, reading feature f from places[f] of `features`. Has no encoding.
gg_chip *chip_rewire(const gg_chip *chip, uint32_t features, const uint32_t *places,
                     gg_chips_error *error);
// Sets used[f] for each feature that the class depends on.
void chip_mark_features(const gg_chip *chip, bool *used);

// Writes "f3" or "g7".
void chip_print_signal(FILE *out, const gg_chip *chip, uint32_t signal);
bool chip_print_text(FILE *out, const gg_chip *chip, const char *name);
