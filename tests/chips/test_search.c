// What evolving promises, on the CPU. test_backend.c holds the other back ends to the CPU's result.
#include <stdlib.h>

#include "fixtures.h"

static gg_chips_engine *engine;

static gg_chips_search *evolve(gg_chips_search_options options, uint64_t generations) {
  gg_chips_search *search = gg_chips_search_new(engine, &options, &error);
  must(search && gg_chips_search_run(search, generations, NULL, NULL, &error));
  return search;
}

// The chip must be all that the search says it is. Frees the search.
static gg_chips_progress check_result(gg_chips_search *search, gg_chips_search_options options) {
  gg_chips_progress progress = gg_chips_search_progress(search);
  gg_chip *chip = gg_chips_search_best(search, &error);
  must(chip);
  assert_int_equal(gg_chip_gate_count(chip), progress.gates);
  assert_int_equal(gg_chip_live_gates(chip), progress.gates);
  assert_in_range(progress.gates, 0, options.gates);
  assert_int_equal(reference_correct(chip, options.train), progress.train_correct);
  if (options.validate)
    assert_int_equal(reference_correct(chip, options.validate), progress.validate_correct);
  gg_chip_free(chip);
  gg_chips_search_free(search);
  return progress;
}

static void results_are_what_the_search_reports(void **state) {
  (void)state;
  for (int i = 0; i < 40; i++) {
    uint32_t features = 1 + draw(12);
    gg_chips_data *train = random_data(1 + draw(300), features, NULL);
    gg_chips_data *validate = draw(3) ? NULL : random_data(1 + draw(300), features, NULL);
    gg_chips_search_options options = {train,        validate, i, 1 + draw(1 << draw(9)),
                                       1 + draw(20), draw(2)};
    check_result(evolve(options, draw(30)), options);
    gg_chips_data_free(train);
    gg_chips_data_free(validate);
  }
}

// This also shows that every table has a recipe.
static void learns_every_function_of_three_inputs(void **state) {
  (void)state;
  uint8_t rows[8][3], labels[8];
  for (int table = 0; table < 256; table++) {
    for (int row = 0; row < 8; row++) {
      for (int f = 0; f < 3; f++) rows[row][f] = row >> f & 1;
      labels[row] = table >> row & 1;
    }
    gg_chips_data *data = gg_chips_data_new(rows[0], labels, 8, 3, &error);
    gg_chips_search_options options = {.train = data, .gates = 6, .population = 4};
    assert_int_equal(check_result(evolve(options, 10), options).train_correct, 8);
    gg_chips_data_free(data);
  }
}

static bool multiplexer(const uint8_t *f) {
  return f[3 + f[0] + 2 * f[1] + 4 * f[2]];
}

static bool exactly_five(const uint8_t *f) {
  int ones = 0;
  for (int i = 0; i < 11; i++) ones += f[i];
  return ones == 5;
}

static void learns_rules_that_hold_on_new_samples(void **state) {
  (void)state;
  const Labeller rules[] = {multiplexer, exactly_five};
  for (int i = 0; i < 2; i++) {
    gg_chips_data *train = random_data(1000, 11, rules[i]), *test = random_data(1000, 11, rules[i]);
    gg_chips_search *search =
        evolve((gg_chips_search_options){.train = train, .population = 32}, 200);
    gg_chip *chip = gg_chips_search_best(search, &error);
    assert_int_equal(reference_correct(chip, test), 1000);
    gg_chip_free(chip);
    gg_chips_search_free(search);
    gg_chips_data_free(train);
    gg_chips_data_free(test);
  }
}

static void a_restored_search_goes_on_as_if_never_stopped(void **state) {
  (void)state;
  gg_chips_data *data = random_data(400, 8, noisy_label);
  gg_chips_search_options options = {.train = data, .seed = 5, .population = 20};
  gg_chips_search *whole = evolve(options, 30), *first = evolve(options, 11),
                  *second = evolve(options, 0);
  size_t size = 0;
  char *saved = gg_chips_search_save(first, &size, &error);
  saved[size / 2] ^= 1;
  assert_false(gg_chips_search_restore(second, saved, size, &error));
  assert_error_has("damaged");
  saved[size / 2] ^= 1;
  must(gg_chips_search_restore(second, saved, size, &error));
  assert_false(same_state(whole, second));
  must(gg_chips_search_run(second, 19, NULL, NULL, &error));
  assert_true(same_state(whole, second));
  free(saved);
  gg_chips_search_free(whole);
  gg_chips_search_free(first);
  gg_chips_search_free(second);
  gg_chips_data_free(data);
}

int main(void) {
  engine = cpu_engine();
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(results_are_what_the_search_reports),
      cmocka_unit_test(learns_every_function_of_three_inputs),
      cmocka_unit_test(learns_rules_that_hold_on_new_samples),
      cmocka_unit_test(a_restored_search_goes_on_as_if_never_stopped),
  };
  int failed = cmocka_run_group_tests(tests, NULL, NULL);
  gg_chips_engine_free(engine);
  return failed;
}
