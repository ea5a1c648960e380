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

static bool check_scores(const gg_score *scores, uint32_t classes, uint32_t signals, size_t *terms,
                         gg_chips_error *error) {
  if (!scores || classes < 3 || classes > GG_CHIPS_MAX_CLASSES)
    return FAIL(error, "a chip with scores has 3 to %d of them", GG_CHIPS_MAX_CLASSES);
  for (uint32_t c = 0; c < classes; c++) {
    *terms += scores[c].term_count;
    if (*terms > GG_CHIPS_MAX_TERMS)
      return FAIL(error, "a chip's scores have at most %d terms in all", GG_CHIPS_MAX_TERMS);
    if (scores[c].term_count && !scores[c].terms)
      return FAIL(error, "score %u: its terms are NULL", c);
    long long reach = llabs(scores[c].bias);
    for (uint32_t t = 0; t < scores[c].term_count; t++) {
      reach += llabs(scores[c].terms[t].weight);
      if (scores[c].terms[t].signal >= signals)
        return FAIL(error, "score %u reads what is neither a feature nor a gate", c);
    }
    if (reach > GG_CHIPS_MAX_SCORE)
      return FAIL(error, "the numbers of score %u add up to more than %d", c, GG_CHIPS_MAX_SCORE);
  }
  return true;
}

// Marks what the output or the scores read: marks[0] stands for the signal `first`.
static void mark_results(const gg_chip *chip, uint32_t first, uint32_t count, bool *marks) {
  if (!chip->scores && chip->output - first < count) marks[chip->output - first] = true;
  for (uint32_t c = 0; chip->scores && c < chip->classes; c++) {
    for (uint32_t t = 0; t < chip->scores[c].term_count; t++) {
      uint32_t place = chip->scores[c].terms[t].signal - first;
      if (place < count) marks[place] = true;
    }
  }
}

static void mark_live(gg_chip *chip) {
  mark_results(chip, chip->features, chip->gate_count, chip->live);
  for (uint32_t g = chip->gate_count; g-- > 0;) {
    if (!chip->live[g]) continue;
    chip->live_count++;
    const gg_gate *gate = &chip->gates[g];
    for (uint32_t i = 0; i < gate->input_count; i++) {
      if (gate->inputs[i] >= chip->features) chip->live[gate->inputs[i] - chip->features] = true;
    }
  }
}

void chip_mark_features(const gg_chip *chip, bool *used) {
  mark_results(chip, 0, chip->features, used);
  for (uint32_t g = 0; g < chip->gate_count; g++) {
    const gg_gate *gate = &chip->gates[g];
    for (uint32_t i = 0; chip->live[g] && i < gate->input_count; i++) {
      if (gate->inputs[i] < chip->features) used[gate->inputs[i]] = true;
    }
  }
}

static bool copy_gates(gg_chip *chip, const gg_gate *gates, size_t wires, gg_chips_error *error) {
  chip->gates = chips_alloc(chip->gate_count, sizeof *chip->gates, error);
  chip->live = chips_alloc(chip->gate_count, sizeof *chip->live, error);
  uint32_t *wire = chip->wires = chips_alloc(wires, sizeof *chip->wires, error);
  if (!chip->gates || !chip->live || !wire) return false;
  for (uint32_t g = 0; g < chip->gate_count; g++) {
    chip->gates[g] = gates[g];
    chip->gates[g].inputs = wire;
    for (uint32_t i = 0; i < gates[g].input_count; i++) *wire++ = gates[g].inputs[i];
  }
  return true;
}

static bool copy_scores(gg_chip *chip, const gg_score *scores, size_t terms,
                        gg_chips_error *error) {
  chip->scores = chips_alloc(chip->classes, sizeof *chip->scores, error);
  gg_term *term = chip->terms = chips_alloc(terms, sizeof *chip->terms, error);
  if (!chip->scores || !term) return false;
  for (uint32_t c = 0; c < chip->classes; c++) {
    chip->scores[c] = scores[c];
    chip->scores[c].terms = term;
    for (uint32_t t = 0; t < scores[c].term_count; t++) *term++ = scores[c].terms[t];
  }
  return true;
}

static gg_chip *make_chip(gg_chip shape, const gg_gate *gates, const gg_score *scores, size_t terms,
                          gg_chips_error *error) {
  size_t wires = 0;
  if (!check_chip(shape.features, gates, shape.gate_count, shape.output, &wires, error))
    return NULL;
  gg_chip *chip = chips_alloc(1, sizeof *chip, error);
  if (!chip) return NULL;
  *chip = shape;
  if (!copy_gates(chip, gates, wires, error) ||
      (scores && !copy_scores(chip, scores, terms, error))) {
    gg_chip_free(chip);
    return NULL;
  }
  mark_live(chip);
  return chip;
}

gg_chip *gg_chip_new(uint32_t features, const gg_gate *gates, uint32_t gate_count, uint32_t output,
                     gg_chips_error *error) {
  gg_chip shape = {.features = features, .gate_count = gate_count, .output = output, .classes = 2};
  return make_chip(shape, gates, NULL, 0, error);
}

gg_chip *gg_chip_new_scored(uint32_t features, const gg_gate *gates, uint32_t gate_count,
                            const gg_score *scores, uint32_t classes, gg_chips_error *error) {
  size_t terms = 0;
  if (!check_scores(scores, classes, features + gate_count, &terms, error)) return NULL;
  gg_chip shape = {.features = features, .gate_count = gate_count, .classes = classes};
  return make_chip(shape, gates, scores, terms, error);
}

void gg_chip_free(gg_chip *chip) {
  if (!chip) return;
  encoding_free(chip->encoding);
  free(chip->gates);
  free(chip->live);
  free(chip->wires);
  free(chip->scores);
  free(chip->terms);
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

uint32_t gg_chip_classes(const gg_chip *chip) {
  return chip->classes;
}

const gg_score *gg_chip_scores(const gg_chip *chip) {
  return chip->scores;
}

const char *gg_chip_class(const gg_chip *chip, uint32_t index) {
  return chip->encoding && index < chip->classes ? chip->encoding->classes[index] : NULL;
}

const char *gg_chip_class_name(const gg_chip *chip, bool output) {
  if (chip->encoding) return chip->encoding->classes[output];
  return output ? "1" : "0";
}

bool gg_chip_same_encoding(const gg_chip *a, const gg_chip *b) {
  return a->features == b->features && a->classes == b->classes &&
         encoding_equal(a->encoding, b->encoding);
}

uint32_t gate_threshold(const gg_gate *gate) {
  if (gate->kind == GG_GATE_THRESH) return gate->k;
  return gate->kind == GG_GATE_AND ? gate->input_count : 1;
}

static uint32_t highest_score(const gg_chip *chip, const uint8_t *signals) {
  uint32_t best = 0;
  int32_t highest = INT32_MIN;
  for (uint32_t c = 0; c < chip->classes; c++) {
    const gg_score *score = &chip->scores[c];
    int32_t total = score->bias;
    for (uint32_t t = 0; t < score->term_count; t++)
      total += score->terms[t].weight * signals[score->terms[t].signal];
    if (total > highest) best = c;
    highest = MAX_OF(total, highest);
  }
  return best;
}

uint32_t gg_chip_classify(const gg_chip *chip, uint8_t *signals) {
  for (uint32_t g = 0; g < chip->gate_count; g++) {
    const gg_gate *gate = &chip->gates[g];
    uint32_t ones = 0;
    for (uint32_t i = 0; i < gate->input_count; i++) ones += signals[gate->inputs[i]];
    signals[chip->features + g] = gate->kind == GG_GATE_NOT ? !ones : ones >= gate_threshold(gate);
  }
  return chip->scores ? highest_score(chip, signals) : signals[chip->output];
}

bool gg_chip_run(const gg_chip *chip, uint8_t *signals) {
  return gg_chip_classify(chip, signals) != 0;
}
