// One back end against the reference, and its search against the CPU's.
// Usage: chips_backend BACKEND [SIMD]
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fixtures.h"

enum { SKIPPED = 77, MAX_BATCH = 700 };

static gg_chips_engine *engine;

// Frees the chips and the data.
static void check_on(gg_chip **chips, size_t count, gg_chips_data *data) {
  gg_chips_batch *batch = gg_chips_batch_new(engine, (const gg_chip *const *)chips, count, &error);
  must(batch);
  gg_chips_resident *resident = gg_chips_resident_new(engine, data, &error);
  must(resident);
  uint32_t correct[2][MAX_BATCH];
  memset(correct, 0xff, sizeof correct);
  for (int again = 0; again < 2; again++)
    must(gg_chips_score(batch, resident, correct[again], &error));
  assert_memory_equal(correct[0], correct[1], sizeof correct[0]);
  for (size_t i = 0; i < count; i++) {
    assert_int_equal(correct[0][i], reference_correct(chips[i], data));
    gg_chip_free(chips[i]);
  }
  gg_chips_batch_free(batch);
  gg_chips_resident_free(resident);
  gg_chips_data_free(data);
}

static void check_chips(gg_chip **chips, size_t count, size_t samples) {
  check_on(chips, count, random_data(samples, gg_chip_features(chips[0]), NULL));
}

static void check_random(size_t count, size_t samples, uint32_t features, uint32_t most_gates,
                         uint32_t most_inputs) {
  gg_chip *chips[MAX_BATCH];
  for (size_t i = 0; i < count; i++)
    chips[i] = random_chip(features, draw(most_gates + 1), most_inputs);
  check_chips(chips, count, samples);
}

static void sample_counts_around_words_and_tiles(void **state) {
  (void)state;
  const size_t counts[] = {1, 2, 31, 32, 33, 127, 129, 511, 513, 4095, 4096, 4097, 12301};
  for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
    check_random(12, counts[i], 1 + draw(12), 40, 5);
}

static void chips_without_gates(void **state) {
  (void)state;
  check_random(9, 77, 5, 0, 1);
}

static void every_k_for_every_width(void **state) {
  (void)state;
  gg_chip *chips[MAX_BATCH];
  uint32_t inputs[33];
  size_t count = 0;
  for (uint32_t width = 0; width <= 33; width++) {
    for (uint32_t k = 0; k <= width + 2; k++) {
      for (uint32_t i = 0; i < width; i++) inputs[i] = draw(6);
      chips[count] = gg_chip_new(6, &(gg_gate){GG_GATE_THRESH, k, width, inputs}, 1, 6, &error);
      must(chips[count++]);
    }
  }
  check_chips(chips, count, 300);
}

static void many_chips_on_several_tiles(void **state) {
  (void)state;
  check_random(MAX_BATCH, 8200, 4, 4, 3);
}

static void many_features_and_wide_gates(void **state) {
  (void)state;
  check_random(5, 4100, 1024, 6, 200);
  check_random(2, 40, GG_CHIPS_MAX_FEATURES, 4, 5000);
}

// Every gate is read by the last, so that all of them are held at once.
static void large_chips(void **state) {
  (void)state;
  static gg_gate gates[GG_CHIPS_MAX_GATES];
  static uint32_t pairs[GG_CHIPS_MAX_GATES][2], all[GG_CHIPS_MAX_GATES];
  for (uint32_t size = 256; size <= GG_CHIPS_MAX_GATES; size *= 16) {
    for (uint32_t g = 0; g + 1 < size; g++) {
      pairs[g][0] = draw(16);
      pairs[g][1] = draw(16 + g);
      gates[g] = (gg_gate){g % 2 ? GG_GATE_AND : GG_GATE_OR, 0, 2, pairs[g]};
      all[g] = 16 + g;
    }
    gates[size - 1] = (gg_gate){GG_GATE_THRESH, size / 2, size - 1, all};
    gg_chip *chips[] = {gg_chip_new(16, gates, size, 16 + size - 1, &error), random_chip(16, 9, 3)};
    must(chips[0]);
    check_chips(chips, 2, 70);
  }
}

static void predictions_match_the_reference(void **state) {
  (void)state;
  enum { SAMPLES = 4133 };
  gg_chips_data *data = random_data(SAMPLES, 7, NULL);
  for (int i = 0; i < 10; i++) {
    gg_chip *chip = random_chip(7, draw(20), 6);
    uint8_t outputs[SAMPLES];
    must(gg_chip_predict(chip, data, outputs, &error));
    uint32_t correct = 0;
    for (size_t s = 0; s < SAMPLES; s++) correct += outputs[s] == gg_chips_data_label(data, s);
    assert_int_equal(correct, reference_correct(chip, data));
    gg_chip_free(chip);
  }
  gg_chips_data_free(data);
}

static void many_classes_match_the_reference(void **state) {
  (void)state;
  enum { SAMPLES = 4133, CHIPS = 8 };
  const uint32_t class_counts[] = {3, 4, 5, 10, 17, GG_CHIPS_MAX_CLASSES};
  for (size_t i = 0; i < sizeof class_counts / sizeof *class_counts; i++) {
    size_t samples = i < 2 ? SAMPLES : 300;
    gg_chips_data *data = random_table(samples, 2, class_counts[i], NULL);
    uint32_t features = gg_chips_data_features(data);
    gg_chip *chips[CHIPS];
    for (int c = 0; c < CHIPS; c++) {
      uint8_t classes[SAMPLES], signals[200];
      chips[c] = random_scored_chip(features, class_counts[i]);
      must(gg_chip_predict(chips[c], data, classes, &error));
      for (size_t s = 0; s < samples; s++) {
        for (uint32_t f = 0; f < features; f++) signals[f] = gg_chips_data_feature(data, s, f);
        assert_int_equal(classes[s], gg_chip_classify(chips[c], signals));
      }
    }
    check_on(chips, CHIPS, data);
  }
}

static bool expect_in_order(const gg_chips_progress *progress, void *last) {
  assert_int_equal(progress->generation, ++*(uint64_t *)last);
  return progress->generation != 3;
}

// The search under test is stopped once and started again, which must change nothing.
static void check_search(size_t samples, size_t validate, uint32_t features, uint32_t population,
                         uint32_t gates, uint64_t generations) {
  gg_chips_data *data[] = {random_data(samples, features, noisy_label),
                           validate ? random_data(validate, features, noisy_label) : NULL};
  gg_chips_search_options options = {data[0], data[1], draw(1000), gates, population, false};
  gg_chips_engine *cpu = cpu_engine();
  gg_chips_search *expected = gg_chips_search_new(cpu, &options, &error);
  gg_chips_search *actual = gg_chips_search_new(engine, &options, &error);
  must(expected && actual && gg_chips_search_run(expected, generations, NULL, NULL, &error));
  for (uint64_t done = 0; done < generations;) {
    must(gg_chips_search_run(actual, generations - done, expect_in_order, &done, &error));
  }
  assert_true(same_state(expected, actual));
  gg_chip *best = gg_chips_search_best(actual, &error);
  must(best);
  assert_int_equal(gg_chips_search_progress(actual).train_correct,
                   reference_correct(best, data[0]));
  gg_chip_free(best);
  gg_chips_search_free(expected);
  gg_chips_search_free(actual);
  gg_chips_engine_free(cpu);
  for (int i = 0; i < 2; i++) gg_chips_data_free(data[i]);
}

static void search_matches_the_cpu(void **state) {
  (void)state;
  check_search(700, 333, 12, 20, 0, 90);
  check_search(50, 0, 6, 300, 5, 4);
  check_search(17000, 9000, 8, 3, 40, 8);  // several stretches
  check_search(600, 1, 700, 4, 4096, 12);  // more signals than candidates
}

static void check_fit(size_t samples, uint32_t columns, uint32_t classes, gg_chips_method method,
                      uint64_t generations) {
  gg_chips_data *train = random_table(samples, columns, classes, NULL);
  gg_chips_fit_options options = {
      {.train = train, .seed = draw(1000), .population = 5}, method, 0, 9};
  gg_chips_engine *cpu = cpu_engine();
  gg_chips_search *expected = gg_chips_fit_new(cpu, &options, &error);
  gg_chips_search *actual = gg_chips_fit_new(engine, &options, &error);
  must(expected && actual && gg_chips_search_run(expected, generations, NULL, NULL, &error));
  for (uint64_t done = 0; done < generations && !gg_chips_search_status(actual).stop;) {
    must(gg_chips_search_run(actual, generations - done, expect_in_order, &done, &error));
  }
  assert_true(same_state(expected, actual));
  gg_chips_search_free(expected);
  gg_chips_search_free(actual);
  gg_chips_engine_free(cpu);
  gg_chips_data_free(train);
}

static void fits_match_the_cpu(void **state) {
  (void)state;
  check_fit(30, 2, 2, GG_CHIPS_METHOD_RULES, 40);
  check_fit(700, 9, 2, GG_CHIPS_METHOD_RULES, 300);
  check_fit(2100, 30, 7, GG_CHIPS_METHOD_RULES, 25);
  check_fit(1500, 3, GG_CHIPS_MAX_CLASSES, GG_CHIPS_METHOD_RULES, 5);
  check_fit(90000, 2, 3, GG_CHIPS_METHOD_RULES, 5);  // more rows than a rule sees
  check_fit(400, 4, 2, GG_CHIPS_METHOD_CIRCUIT, 60);
}

int main(int argc, char **argv) {
  gg_chips_engine_options options = {argc > 1 ? argv[1] : "cpu", argc > 2 ? argv[2] : NULL, 3};
  engine = gg_chips_engine_new(&options, &error);
  if (!engine) {
    // Only what this processor or this build lacks is a reason to skip.
    printf("%s\n", error.message);
    bool absent = strstr(error.message, "cannot run") || strstr(error.message, "this build has no");
    return absent ? SKIPPED : EXIT_FAILURE;
  }
  printf("%s\n", gg_chips_engine_adapter(engine));
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(sample_counts_around_words_and_tiles),
      cmocka_unit_test(chips_without_gates),
      cmocka_unit_test(every_k_for_every_width),
      cmocka_unit_test(many_chips_on_several_tiles),
      cmocka_unit_test(many_features_and_wide_gates),
      cmocka_unit_test(large_chips),
      cmocka_unit_test(predictions_match_the_reference),
      cmocka_unit_test(many_classes_match_the_reference),
      cmocka_unit_test(fits_match_the_cpu),
      cmocka_unit_test(search_matches_the_cpu),
  };
  int failed = cmocka_run_group_tests(tests, NULL, NULL);
  gg_chips_engine_free(engine);
  return failed;
}
