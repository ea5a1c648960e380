// Who survives. The population is split into islands, which never mix and which put different
// prices on size; so some underfit, some overfit, and the validation data picks between them.
#pragma once

#include "chips/search/genome.h"

enum {
  ISLAND_SIZE = 16,
  GENERATIONS_PER_CONTEST = 4,  // on average, for one individual
  ENERGY_UNIT = 4096,
  LOWEST_WIRE_PRICE = 32,  // the islands pay 1, 2, 4 or 8 times this
};

// One individual's stream of random numbers for one generation.
PORTABLE uint64_t random_stream(const Rules *rules, uint64_t generation, uint32_t individual) {
  uint64_t state = rules->seed;
  state = random_next(&state) ^ generation;
  state = random_next(&state) ^ individual;
  return random_next(&state);
}

// Chance gains grow as the square root of the errors left, so on this scale a wire has to earn the
// same amount whether the data is noisy or clean.
PORTABLE int32_t error_energy(uint32_t errors) {
  return (int32_t)(sqrt((double)errors) * ENERGY_UNIT);
}

PORTABLE int32_t wire_price(uint32_t individual) {
  return LOWEST_WIRE_PRICE << (individual / ISLAND_SIZE + 2) % 4;
}

// Lower is better.
PORTABLE int32_t energy(Score score, int32_t price) {
  return error_energy(score.errors) + price * (int32_t)score.wires +
         price / 8 * (int32_t)score.gates;
}

// How much worse a move may make things: roughly exponential, as in simulated annealing.
PORTABLE int32_t draw_slack(int32_t price, uint64_t *random) {
  int32_t halvings = 0;
  for (uint64_t coins = random_next(random); coins & 1; coins >>= 1) halvings++;
  return (halvings * price + (int32_t)random_below(random, price)) * 3 / 4;
}

// An individual goes on as it is, or as a copy of a better one from its island.
PORTABLE uint32_t select_parent(const Rules *rules, const Genome *population, uint32_t individual,
                                uint64_t *random) {
  uint32_t rival = individual / ISLAND_SIZE * ISLAND_SIZE + random_below(random, ISLAND_SIZE);
  if (rival >= rules->population || random_below(random, GENERATIONS_PER_CONTEST) != 0)
    return individual;
  int32_t price = wire_price(individual);
  bool beaten =
      energy(population[rival].score, price) < energy(population[individual].score, price);
  return beaten ? rival : individual;
}

// Whether `a` makes the better result. Without validation data, validate_errors is always 0.
PORTABLE bool outranks(Score a, Score b) {
  if (a.validate_errors != b.validate_errors) return a.validate_errors < b.validate_errors;
  return a.errors != b.errors ? a.errors < b.errors : a.gates < b.gates;
}
