#include "chips/search/recipes.h"

#include <pthread.h>
#include <stdlib.h>

#include "chips/search/edit.h"

enum { WEIGHT_CHOICES = 5, WEIGHT_SETS = 5 * 5 * 5, MAX_HELPER_WEIGHT = 3 };

static int fan_in(Threshold gate) {
  return abs(gate.weights[0]) + abs(gate.weights[1]) + abs(gate.weights[2]) + abs(gate.weights[3]);
}

static uint8_t negated_inputs(Threshold gate) {
  return (gate.weights[0] < 0) | (gate.weights[1] < 0) << 1 | (gate.weights[2] < 0) << 2;
}

// Fewest gates first, then fewest wires.
static int price_of(const Recipe *recipe) {
  int gates = recipe->cost.gates + __builtin_popcount(recipe->cost.negated);
  return 100 * gates + fan_in(recipe->gate) + fan_in(recipe->helper);
}

static void offer(Recipe *recipes, uint32_t table, Threshold helper, Threshold gate) {
  for (int i = 0; i < 3; i++) {
    if ((gate.weights[i] || helper.weights[i]) && !table_depends_on(table, i)) return;
  }
  uint8_t gates = 1 + (gate.weights[3] != 0) + (gate.weights[3] < 0);
  Recipe recipe = {helper, gate, {gates, negated_inputs(helper) | negated_inputs(gate)}};
  if (!recipes[table].cost.gates || price_of(&recipe) < price_of(&recipes[table])) {
    recipes[table] = recipe;
  }
}

// Offers the gate's weights with every k.
static void offer_thresholds(Recipe *recipes, Threshold helper, uint32_t helper_table,
                             Threshold gate) {
  uint32_t rows_with_sum[16] = {0}, table = 0;
  for (uint32_t row = 0; row < 8; row++) {
    uint32_t values = row | (helper_table >> row & 1) << 3, sum = 0;
    for (int i = 0; i < 4; i++)
      sum += (values >> i & 1) == (gate.weights[i] > 0) ? abs(gate.weights[i]) : 0;
    rows_with_sum[sum] |= 1 << row;
  }
  for (gate.k = fan_in(gate); gate.k > 0; gate.k--) {
    table |= rows_with_sum[gate.k];
    if (rows_with_sum[gate.k]) offer(recipes, table, helper, gate);
  }
}

static void offer_weights(Recipe *recipes, Threshold helper, uint32_t helper_table,
                          int helper_weight) {
  for (int set = 0; set < WEIGHT_SETS; set++) {
    Threshold gate = {.weights[3] = helper_weight};
    for (int i = 0, digits = set; i < 3; i++, digits /= WEIGHT_CHOICES) {
      gate.weights[i] = digits % WEIGHT_CHOICES - WEIGHT_CHOICES / 2;
    }
    offer_thresholds(recipes, helper, helper_table, gate);
  }
}

static Recipe all_recipes[256];

static void find_recipes(void) {
  Recipe *recipes = all_recipes;
  Recipe single[256] = {0};
  offer_weights(single, (Threshold){0}, 0, 0);
  for (int table = 0; table < 256; table++) recipes[table] = single[table];
  for (int table = 0; table < 256; table++) {
    for (int weight = 1; single[table].cost.gates && weight <= MAX_HELPER_WEIGHT; weight++) {
      offer_weights(recipes, single[table].gate, table, weight);
      offer_weights(recipes, single[table].gate, table, -weight);
    }
  }
  // Only the output node has these tables, and it needs no gate of its own.
  recipes[TABLE_COPY].cost = (TableCost){0, 0};
  recipes[TABLE_INVERT].cost = (TableCost){0, 1};
}

const Recipe *recipes_get(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, find_recipes);
  return all_recipes;
}
