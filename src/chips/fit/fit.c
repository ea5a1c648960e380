#include "chips/fit/fit.h"

#include <stdlib.h>

#include "chips/data/binned.h"
#include "chips/model/chip.h"

enum {
  HOLDOUT_PERCENT = 20,
  MAX_HOLDOUT_PERCENT = 90,
  LEAST_ROWS_TO_HOLD_OUT = 50,
  RULES_PATIENCE = 30,
  CIRCUIT_PATIENCE = 200,
};

static bool check_options(const gg_chips_search_options *options, gg_chips_error *error) {
  const gg_chips_data *train = options ? options->train : NULL;
  if (!train || !train->labelled) return FAIL(error, "a search needs labelled training data");
  const gg_chips_data *validate = options->validate;
  if (validate && !validate->labelled) return FAIL(error, "the validation data has no labels");
  if (validate && validate->features != train->features) {
    return FAIL(error, "the validation data has %u features, but the training data has %u",
                validate->features, train->features);
  }
  if (validate && validate->classes != train->classes) {
    return FAIL(error, "the validation data has %u classes, but the training data has %u",
                validate->classes, train->classes);
  }
  if (options->gates > GG_CHIPS_MAX_GATES) {
    return FAIL(error, "a chip has at most %d gates", GG_CHIPS_MAX_GATES);
  }
  return options->population <= GG_CHIPS_MAX_POPULATION ||
         FAIL(error, "the population is at most %d", GG_CHIPS_MAX_POPULATION);
}

// A PLA file or a whole truth table states a function, and every row of that must be learned.
bool can_hold_out(const gg_chips_data *train) {
  bool whole =
      data_is_bits(train) && train->features < 32 && train->samples == 1U << train->features;
  return train->encoding && !whole && train->samples >= LEAST_ROWS_TO_HOLD_OUT;
}

static uint32_t choose_holdout(const gg_chips_fit_options *options) {
  if (options->search.validate || options->holdout == GG_CHIPS_NONE) return 0;
  if (options->holdout) return options->holdout;
  return can_hold_out(options->search.train) ? HOLDOUT_PERCENT : 0;
}

static bool start_circuit(gg_chips_search *search, gg_chips_engine *engine,
                          gg_chips_search_options options, uint32_t holdout,
                          gg_chips_error *error) {
  const gg_chips_data *all = options.train, *given = options.validate;
  if (!holdout && data_is_bits(all))
    return (search->circuit = circuit_new(engine, &options, error)) != NULL;
  uint32_t *order = chips_alloc(all->samples, sizeof *order, error);
  uint32_t *offered = search->offered = chips_alloc(all->features, sizeof *offered, error);
  uint32_t kept = order && offered ? data_shuffle(all, options.seed, holdout, order) : 0;
  uint32_t count = kept ? choose_thresholds(all, order, kept, offered, error) : 0;
  gg_chips_data *train = count ? data_select(all, order, kept, offered, count, error) : NULL;
  gg_chips_data *validate = NULL;
  bool validated = given || kept < all->samples;
  if (train && validated) {
    validate = given ? data_select(given, NULL, given->samples, offered, count, error)
                     : data_select(all, order + kept, all->samples - kept, offered, count, error);
  }
  options.train = train;
  options.validate = validate;
  if (train && (validate || !validated)) search->circuit = circuit_new(engine, &options, error);
  gg_chips_data_free(train);
  gg_chips_data_free(validate);
  free(order);
  return search->circuit != NULL;
}

static gg_chips_search *search_blank(const gg_chips_search_options *options,
                                     gg_chips_error *error) {
  gg_chips_search *search =
      check_options(options, error) ? chips_alloc(1, sizeof *search, error) : NULL;
  if (!search) return NULL;
  search->features = options->train->features;
  if (encoding_copy(options->train->encoding, &search->encoding, error)) return search;
  gg_chips_search_free(search);
  return NULL;
}

static uint32_t choose_patience(const gg_chips_search *search, uint32_t wanted) {
  if (wanted == GG_CHIPS_NONE || !gg_chips_search_status(search).validate_total) return 0;
  if (wanted || !search->encoding) return wanted;
  return search->rules ? RULES_PATIENCE : CIRCUIT_PATIENCE;
}

static bool check_fit_options(const gg_chips_fit_options *options, gg_chips_error *error) {
  if ((unsigned)options->method > GG_CHIPS_METHOD_RULES) return FAIL(error, "unknown method");
  return options->holdout <= MAX_HOLDOUT_PERCENT || options->holdout == GG_CHIPS_NONE ||
         FAIL(error, "at most %d percent of the rows can be held out", MAX_HOLDOUT_PERCENT);
}

gg_chips_search *gg_chips_fit_new(gg_chips_engine *engine, const gg_chips_fit_options *options,
                                  gg_chips_error *error) {
  gg_chips_search *search = search_blank(options ? &options->search : NULL, error);
  if (!search || !options) return NULL;
  gg_chips_method method = check_fit_options(options, error) ? choose_method(engine, options, error)
                                                             : GG_CHIPS_METHOD_AUTO;
  bool ok = false;
  if (method == GG_CHIPS_METHOD_RULES) {
    ok = (search->rules = rules_new(engine, &options->search, choose_holdout(options), error)) !=
         NULL;
  } else if (method == GG_CHIPS_METHOD_CIRCUIT) {
    ok = start_circuit(search, engine, options->search, choose_holdout(options), error);
  }
  if (!ok) {
    gg_chips_search_free(search);
    return NULL;
  }
  search->framed = true;
  search->patience = choose_patience(search, options->patience);
  return search;
}

gg_chips_search *gg_chips_search_new(gg_chips_engine *engine,
                                     const gg_chips_search_options *options,
                                     gg_chips_error *error) {
  gg_chips_search *search = search_blank(options, error);
  if (!search || (search->circuit = circuit_new(engine, options, error))) return search;
  gg_chips_search_free(search);
  return NULL;
}

void gg_chips_search_free(gg_chips_search *search) {
  if (!search) return;
  circuit_free(search->circuit);
  rules_free(search->rules);
  free(search->offered);
  encoding_free(search->encoding);
  free(search);
}

gg_chips_progress gg_chips_search_progress(const gg_chips_search *search) {
  return search->rules ? rules_progress(search->rules) : circuit_progress(search->circuit);
}

static uint64_t patience_left(const gg_chips_search *search) {
  if (!search->patience) return UINT64_MAX;
  uint64_t improved = search->rules ? search->rules->best.generation : search->improved;
  uint64_t waited = gg_chips_search_progress(search).generation - improved;
  return waited < search->patience ? search->patience - waited : 0;
}

gg_chips_status gg_chips_search_status(const gg_chips_search *search) {
  gg_chips_stop stop = patience_left(search) ? GG_CHIPS_STOP_NONE : GG_CHIPS_STOP_PATIENCE;
  if (search->circuit) {
    return (gg_chips_status){GG_CHIPS_METHOD_CIRCUIT, stop, search->circuit->train_samples,
                             search->circuit->validate_samples};
  }
  const RuleJob *job = &search->rules->job;
  return (gg_chips_status){GG_CHIPS_METHOD_RULES, stop ? stop : rules_stop(search->rules),
                           job->shaping[0], job->rows - job->shaping[job->tracks - 1]};
}

typedef struct {
  gg_chips_search *search;
  gg_chips_observer observer;
  void *context;
  uint32_t validate_correct;
  bool stopped;
} Watch;

static bool watch(const gg_chips_progress *progress, void *context) {
  Watch *run = context;
  if (progress->validate_correct > run->validate_correct)
    run->search->improved = progress->generation;
  run->validate_correct = progress->validate_correct;
  run->stopped |= run->observer && !run->observer(progress, run->context);
  return !run->stopped && (run->search->circuit || patience_left(run->search));
}

// A GPU finishes the generations of a circuit that it has queued, so it is never given more than
// patience allows.
bool gg_chips_search_run(gg_chips_search *search, uint64_t generations, gg_chips_observer observer,
                         void *context, gg_chips_error *error) {
  Watch own = {search, observer, context, gg_chips_search_progress(search).validate_correct, false};
  SearchRun run = {generations, watch, &own};
  if (search->rules) return !patience_left(search) || rules_run(search->rules, &run, error);
  for (; !own.stopped && (run.generations = MIN_OF(generations, patience_left(search)));
       generations -= run.generations) {
    if (!circuit_run(search->circuit, &run, error)) return false;
  }
  return true;
}

gg_chip *gg_chips_search_best(const gg_chips_search *search, gg_chips_error *error) {
  gg_chip *chip =
      search->rules ? rules_best(search->rules, error) : circuit_best(search->circuit, error);
  if (chip && search->offered) {
    gg_chip *narrow = chip;
    chip = chip_rewire(narrow, search->features, search->offered, error);
    gg_chip_free(narrow);
  }
  if (!chip || encoding_copy(search->encoding, &chip->encoding, error)) return chip;
  gg_chip_free(chip);
  return NULL;
}
