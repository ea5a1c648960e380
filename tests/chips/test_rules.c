// Searches on tables: what they report is what their chips do, however they are run.
#include <stdlib.h>
#include <string.h>

#include "fixtures.h"

static gg_chips_engine *engine;

static gg_chips_search *start(gg_chips_fit_options options) {
  gg_chips_search *search = gg_chips_fit_new(engine, &options, &error);
  must(search);
  return search;
}

static void check_report(const gg_chips_search *search, const gg_chips_fit_options *options) {
  const gg_chips_data *train = options->search.train, *validate = options->search.validate;
  gg_chip *best = gg_chips_search_best(search, &error);
  must(best);
  gg_chips_progress progress = gg_chips_search_progress(search);
  uint32_t correct = progress.train_correct;
  // A circuit is not learned from the rows that are held out.
  if (gg_chips_search_status(search).train_total < gg_chips_data_samples(train))
    correct += progress.validate_correct;
  assert_int_equal(correct, reference_correct(best, train));
  if (validate) assert_int_equal(progress.validate_correct, reference_correct(best, validate));
  assert_int_equal(progress.gates, gg_chip_live_gates(best));
  assert_int_equal(progress.gates, gg_chip_gate_count(best));
  assert_true(progress.gates <= options->search.gates);
  gg_chip_free(best);
}

static gg_chips_fit_options random_options(void) {
  uint32_t classes = draw(2) ? 2 : 3 + draw(7), columns = 2 + draw(6);
  gg_chips_data *train = random_table(20 + draw(300), columns, classes, NULL);
  gg_chips_data *validate = draw(3) ? NULL : random_table(1 + draw(90), columns, classes, train);
  return (gg_chips_fit_options){
      {train, validate, draw(1000), 5 * classes + draw(200), 3, false},
      classes == 2 && draw(3) == 0 ? GG_CHIPS_METHOD_CIRCUIT : GG_CHIPS_METHOD_RULES,
      draw(4) ? draw(50) : GG_CHIPS_NONE,
      draw(12)};
}

static void free_options(gg_chips_fit_options *options) {
  gg_chips_data_free((gg_chips_data *)options->search.train);
  gg_chips_data_free((gg_chips_data *)options->search.validate);
}

static void a_report_is_true_of_its_chip(void **state) {
  (void)state;
  for (int i = 0; i < 80; i++) {
    gg_chips_fit_options options = random_options();
    gg_chips_search *search = start(options);
    for (uint64_t generations = 0; generations < 30; generations = 3 * generations + 1) {
      must(gg_chips_search_run(search, generations, NULL, NULL, &error));
      check_report(search, &options);
    }
    gg_chips_search_free(search);
    free_options(&options);
  }
}

static void saving_and_restoring_change_nothing(void **state) {
  (void)state;
  for (int i = 0; i < 40; i++) {
    gg_chips_fit_options options = random_options();
    gg_chips_search *whole = start(options), *first = start(options), *second = start(options);
    uint64_t part = draw(30);
    size_t size = 0;
    must(gg_chips_search_run(whole, 40, NULL, NULL, &error) &&
         gg_chips_search_run(first, part, NULL, NULL, &error));
    void *saved = gg_chips_search_save(first, &size, &error);
    must(saved && gg_chips_search_restore(second, saved, size, &error) &&
         gg_chips_search_run(second, 40 - part, NULL, NULL, &error));
    assert_true(same_state(whole, second));
    assert_int_equal(gg_chips_search_status(whole).stop, gg_chips_search_status(second).stop);
    free(saved);
    gg_chips_search_free(whole);
    gg_chips_search_free(first);
    gg_chips_search_free(second);
    free_options(&options);
  }
}

static void new_rows_are_classified_well(void **state) {
  (void)state;
  for (uint32_t classes = 2; classes < 9; classes += 3) {
    gg_chips_data *train = random_table(1500, 6, classes, NULL);
    gg_chips_data *test = random_table(1000, 6, classes, train);
    gg_chips_search *search = start((gg_chips_fit_options){.search.train = train});
    must(gg_chips_search_run(search, 1000, NULL, NULL, &error));
    assert_int_not_equal(gg_chips_search_status(search).stop, GG_CHIPS_STOP_NONE);
    gg_chip *best = gg_chips_search_best(search, &error);
    must(best);
    // One label in ten is drawn at random.
    assert_in_range(reference_correct(best, test), 820, 970);
    gg_chip_free(best);
    gg_chips_search_free(search);
    gg_chips_data_free(train);
    gg_chips_data_free(test);
  }
}

static void a_vote_is_the_majority_of_its_chips(void **state) {
  (void)state;
  enum { FEATURES = 6, MOST = 6, GATES = 8 };
  for (int round = 0; round < 60; round++) {
    gg_chip *chips[MOST];
    size_t count = 1 + draw(MOST);
    for (size_t c = 0; c < count; c++) chips[c] = random_chip(FEATURES, draw(GATES), 4);
    gg_chip *vote = gg_chip_vote((const gg_chip *const *)chips, count, &error);
    must(vote);
    for (int row = 0; row < 1 << FEATURES; row++) {
      uint8_t signals[FEATURES + MOST * GATES];
      for (int f = 0; f < FEATURES; f++) signals[f] = row >> f & 1;
      size_t ayes = 0;
      for (size_t c = 0; c < count; c++) ayes += gg_chip_run(chips[c], signals);
      assert_int_equal(gg_chip_run(vote, signals), 2 * ayes > count);
    }
    for (size_t c = 0; c < count; c++) gg_chip_free(chips[c]);
    gg_chip_free(vote);
  }
}

int main(void) {
  engine = cpu_engine();
  const struct CMUnitTest tests[] = {cmocka_unit_test(a_report_is_true_of_its_chip),
                                     cmocka_unit_test(saving_and_restoring_change_nothing),
                                     cmocka_unit_test(new_rows_are_classified_well),
                                     cmocka_unit_test(a_vote_is_the_majority_of_its_chips)};
  int failed = cmocka_run_group_tests(tests, NULL, NULL);
  gg_chips_engine_free(engine);
  return failed;
}
