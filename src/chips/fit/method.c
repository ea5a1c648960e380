// Which method `auto` takes. Columns of 0s and 1s may be a function that only a circuit finds, such
// as a parity, or an ordinary one-hot table, on which rules do better. A short trial tells.
#include <stdlib.h>

#include "chips/data/binned.h"
#include "chips/fit/fit.h"

enum {
  LEAST_GATES_FOR_RULES = 32,  // a circuit does more with fewer
  TRIAL_ROWS = 4096,
  TRIAL_GENERATIONS = 200,
  TRIAL_HOLDOUT_PERCENT = 30,
};

static gg_chips_data *draw_rows(const gg_chips_data *all, uint64_t seed, gg_chips_error *error) {
  uint32_t *order = chips_alloc(all->samples, sizeof *order, error);
  uint32_t *features = chips_alloc(all->features, sizeof *features, error);
  gg_chips_data *part = NULL;
  if (order && features) {
    for (uint32_t f = 0; f < all->features; f++) features[f] = f;
    data_shuffle(all, seed, 0, order);
    size_t rows = MIN_OF(all->samples, (size_t)TRIAL_ROWS);
    part = data_select(all, order, rows, features, all->features, error);
  }
  free(order);
  free(features);
  return part;
}

// The share of held-out rows that the method gets wrong; negative on failure.
static double share_wrong(gg_chips_engine *engine, gg_chips_search_options options,
                          gg_chips_method method, gg_chips_error *error) {
  gg_chips_fit_options trial = {options, method, TRIAL_HOLDOUT_PERCENT, GG_CHIPS_NONE};
  gg_chips_search *search = gg_chips_fit_new(engine, &trial, error);
  double wrong = -1;
  if (search && gg_chips_search_run(search, TRIAL_GENERATIONS, NULL, NULL, error)) {
    wrong = 1 - gg_chips_search_progress(search).validate_correct /
                    (double)gg_chips_search_status(search).validate_total;
  }
  gg_chips_search_free(search);
  return wrong;
}

static double share_of_rarer_class(const gg_chips_data *data) {
  size_t ones = 0;
  for (size_t s = 0; s < data->samples; s++) ones += gg_chips_data_class(data, s);
  return (double)MIN_OF(ones, data->samples - ones) / (double)data->samples;
}

// The held-out rows pick among many circuits and flatter the best, so it must win clearly. It also
// gets a longer try where rules are hardly better than a guess.
static gg_chips_method try_both(gg_chips_engine *engine, gg_chips_search_options options,
                                gg_chips_error *error) {
  gg_chips_data *rows = draw_rows(options.train, options.seed, error);
  if (!rows) return GG_CHIPS_METHOD_AUTO;
  options.train = rows;
  options.validate = NULL;
  options.population = 0;
  double rules = share_wrong(engine, options, GG_CHIPS_METHOD_RULES, error);
  double circuit = rules < 0 ? -1 : share_wrong(engine, options, GG_CHIPS_METHOD_CIRCUIT, error);
  double guess = share_of_rarer_class(rows);
  gg_chips_data_free(rows);
  if (circuit < 0) return GG_CHIPS_METHOD_AUTO;
  return circuit <= rules / 2 || rules >= 0.9 * guess ? GG_CHIPS_METHOD_CIRCUIT
                                                      : GG_CHIPS_METHOD_RULES;
}

gg_chips_method choose_method(gg_chips_engine *engine, const gg_chips_fit_options *options,
                              gg_chips_error *error) {
  const gg_chips_search_options *search = &options->search;
  if (options->method != GG_CHIPS_METHOD_AUTO) return options->method;
  if (search->train->classes != 2) return GG_CHIPS_METHOD_RULES;
  if (search->gates && search->gates < LEAST_GATES_FOR_RULES) return GG_CHIPS_METHOD_CIRCUIT;
  if (!data_is_bits(search->train)) return GG_CHIPS_METHOD_RULES;
  return can_hold_out(search->train) ? try_both(engine, *search, error) : GG_CHIPS_METHOD_CIRCUIT;
}
