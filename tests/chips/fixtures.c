#include "fixtures.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "chips/search/genome.h"

gg_chips_error error;
static uint64_t random_state;

void assert_error_has(const char *words) {
  if (!strstr(error.message, words)) fail_msg("'%s' lacks '%s'", error.message, words);
}

void seed_draws(uint64_t seed) {
  random_state = seed;
}

uint32_t draw(uint32_t bound) {
  return random_below(&random_state, bound);
}

// Half of the inputs are recent gates, which keeps most of the chip alive.
static uint32_t random_input(uint32_t features, uint32_t gate) {
  if (gate && draw(2)) return features + gate - 1 - draw(gate < 4 ? gate : 4);
  return draw(features + gate);
}

gg_chip *random_chip(uint32_t features, uint32_t gates, uint32_t most_inputs) {
  gg_gate *list = calloc(gates + 1, sizeof *list);
  uint32_t *wires = calloc((size_t)gates * most_inputs + 1, sizeof *wires), *next = wires;
  for (uint32_t g = 0; g < gates; g++) {
    gg_gate_kind kind = draw(2) ? GG_GATE_THRESH : draw(3);
    uint32_t count = kind == GG_GATE_NOT ? 1 : draw(20) ? 1 + draw(most_inputs) : 0;
    // Mostly near the middle, or nearly every wide gate would be constant.
    uint32_t k = draw(4) ? (count + draw(3)) / 2 : draw(count + 3);
    list[g] = (gg_gate){kind, draw(50) ? k : UINT32_MAX, count, next};
    for (uint32_t i = 0; i < count; i++) *next++ = random_input(features, g);
  }
  uint32_t output = gates && draw(8) ? features + gates - 1 : draw(features + gates);
  gg_chip *chip = gg_chip_new(features, list, gates, output, &error);
  free(list);
  free(wires);
  must(chip);
  return chip;
}

gg_chip *random_scored_chip(uint32_t features, uint32_t classes) {
  enum { MOST_TERMS = 12 };
  static gg_term terms[GG_CHIPS_MAX_CLASSES][MOST_TERMS];
  gg_score scores[GG_CHIPS_MAX_CLASSES];
  gg_chip *gates = random_chip(features, draw(12), 4);
  uint32_t count = gg_chip_gate_count(gates);
  int32_t reach = draw(4) ? (int32_t)draw(9) : GG_CHIPS_MAX_SCORE / (MOST_TERMS + 1);
  for (uint32_t c = 0; c < classes; c++) {
    scores[c] = (gg_score){(int32_t)draw(2 * reach + 1) - reach, draw(MOST_TERMS + 1), terms[c]};
    for (int t = 0; t < MOST_TERMS; t++)
      terms[c][t] = (gg_term){(int32_t)draw(2 * reach + 1) - reach, draw(features + count)};
  }
  gg_chip *chip =
      gg_chip_new_scored(features, gg_chip_gates(gates), count, scores, classes, &error);
  gg_chip_free(gates);
  must(chip);
  return chip;
}

gg_chips_data *random_table(size_t samples, uint32_t columns, uint32_t classes,
                            const gg_chips_data *like) {
  enum { NAMES = GG_CHIPS_MAX_CLASSES, WORDS = 70 };
  char text[NAMES][8];
  const char *names[NAMES];
  gg_chips_column list[NAMES];
  double *numbers = malloc(samples * columns * sizeof *numbers);
  const char **words = malloc(samples * columns * sizeof *words);
  uint8_t *labels = malloc(samples);
  for (int i = 0; i < NAMES; i++) sprintf((char *)(names[i] = text[i]), "n%d", i);
  for (uint32_t c = 0; c < columns; c++) {
    list[c] = (gg_chips_column){names[c], c % 3 == 2 ? NULL : numbers + c * samples,
                                c % 3 == 2 ? words + c * samples : NULL};
    for (size_t s = 0; s < samples; s++) {
      numbers[c * samples + s] = draw(50) ? draw(1000) / 1000.0 : NAN;
      words[c * samples + s] = draw(50) ? names[draw(c % 2 ? WORDS : 4)] : NULL;
    }
  }
  for (size_t s = 0; s < samples; s++) {
    uint32_t band = isnan(numbers[s]) ? 0 : (uint32_t)(numbers[s] * classes);
    labels[s] = draw(10) ? (band + (numbers[samples + s] >= 0.7)) % classes : draw(classes);
  }
  gg_chips_table table = {samples, columns, list, labels, NULL, names, classes};
  gg_chips_data *data = gg_chips_data_from_table(
      &table, &(gg_chips_table_options){.data.like = like, .candidates = true}, &error);
  free(numbers);
  free((void *)words);
  free(labels);
  must(data);
  return data;
}

gg_chips_data *random_data(size_t samples, uint32_t features, Labeller labeller) {
  uint8_t *rows = malloc(samples * features), *labels = malloc(samples);
  for (size_t s = 0; s < samples; s++) {
    for (uint32_t f = 0; f < features; f++) rows[s * features + f] = draw(2);
    labels[s] = labeller ? labeller(rows + s * features) : draw(2);
  }
  gg_chips_data *data = gg_chips_data_new(rows, labels, samples, features, &error);
  free(rows);
  free(labels);
  must(data);
  return data;
}

bool noisy_label(const uint8_t *f) {
  return (f[0] ? f[1] : f[2] & f[3]) ^ (f[4] & f[5]) ^ (draw(10) == 0);
}

uint32_t reference_correct(const gg_chip *chip, const gg_chips_data *data) {
  uint32_t features = gg_chip_features(chip), correct = 0;
  uint8_t *signals = malloc(features + gg_chip_gate_count(chip));
  for (size_t s = 0; s < gg_chips_data_samples(data); s++) {
    for (uint32_t f = 0; f < features; f++) signals[f] = gg_chips_data_feature(data, s, f);
    correct += gg_chip_classify(chip, signals) == gg_chips_data_class(data, s);
  }
  free(signals);
  return correct;
}

gg_chips_engine *cpu_engine(void) {
  gg_chips_engine *engine = gg_chips_engine_new(&(gg_chips_engine_options){"cpu", NULL, 1}, &error);
  must(engine);
  return engine;
}

bool same_state(const gg_chips_search *a, const gg_chips_search *b) {
  size_t size_a = 0, size_b = 0;
  void *state_a = gg_chips_search_save(a, &size_a, &error);
  void *state_b = gg_chips_search_save(b, &size_b, &error);
  bool same = state_a && state_b && size_a == size_b && memcmp(state_a, state_b, size_a) == 0;
  free(state_a);
  free(state_b);
  return same;
}
