// Lays the data out for a search for rules.
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "chips/data/binned.h"
#include "chips/rules/rules.h"

enum {
  GATES_FOR_TWO = 256,
  GATES_PER_CLASS = 512,
  MOST_GATES_PER_RULE = RULE_TESTS + 1,
  COLUMNS_PER_TRIED = 3,
  TOP_ODDS = 1 << 15,
};

// exp(-1 / POINTS_PER_NAT), in units of 2^-31.
static const uint64_t ODDS_OF_A_POINT = 1895147668;

static void fill_odds(RuleJob *job) {
  uint64_t odds = (uint64_t)TOP_ODDS << 16;
  for (int gap = 0; gap < ODDS_COUNT; gap++, odds = odds * ODDS_OF_A_POINT >> 31)
    job->odds[gap] = odds >> 16;
}

// Each class starts with the points that its share of the rows is worth.
static void choose_biases(RuleSearch *search) {
  const RuleJob *job = &search->job;
  uint64_t rows[GG_CHIPS_MAX_CLASSES] = {0}, most = 0;
  for (uint32_t r = 0; r < job->shaping[0]; r++) rows[job->labels[r]]++;
  for (uint32_t c = 0; c < job->classes; c++) most = MAX_OF(most, rows[c]);
  for (uint32_t c = 0; c < job->classes; c++) {
    int gap = 0;
    while (job->odds[gap] * (most + 1) > (rows[c] + 1) * TOP_ODDS) gap++;
    search->biases[c] = -gap;
  }
  if (job->classes == 2) search->biases[0] = search->biases[1] - search->biases[0];
}

static bool choose_columns(RuleJob *job, const gg_chips_data *train, gg_chips_error *error) {
  BinnedColumn *found = chips_alloc(train->features, sizeof *found, error);
  BinnedColumn *mixed = chips_alloc(train->features, sizeof *mixed, error);
  uint32_t *order = chips_alloc(train->features, sizeof *order, error);
  bool ok = found && mixed && order;
  job->column_info = mixed;
  job->columns = ok ? binned_columns(train, found) : 0;
  job->tried = MIN_OF(job->columns, MAX_OF(divide_up(job->columns, COLUMNS_PER_TRIED), 2));
  shuffle(order, job->columns, &(uint64_t){~job->seed});
  for (uint32_t c = 0; c < job->columns; c++) {
    // Field by field, since the padding is hashed.
    mixed[c].first = found[order[c]].first;
    mixed[c].features = found[order[c]].features;
    mixed[c].categorical = found[order[c]].categorical;
  }
  free(found);
  free(order);
  return ok;
}

// The training rows are shuffled, and any validation rows follow them.
static bool place_rows(RuleJob *job, const gg_chips_search_options *options, uint32_t holdout,
                       gg_chips_error *error) {
  const gg_chips_data *train = options->train, *validate = options->validate;
  uint32_t count = job->shaping[0] = train->samples;
  job->rows = count + (validate ? validate->samples : 0);
  uint8_t *codes = chips_alloc(job->columns, job->rows, error);
  uint8_t *labels = chips_alloc(job->rows, 1, error), *unmixed = chips_alloc(count, 1, error);
  uint32_t *order = chips_alloc(count, sizeof *order, error);
  job->codes = codes;
  job->labels = labels;
  bool ok = codes && labels && unmixed && order;
  if (ok) job->shaping[1] = data_shuffle(train, job->seed, holdout, order);
  job->tracks = job->shaping[1] < count ? 2 : 1;
  for (uint32_t c = 0; ok && c < job->columns; c++, codes += job->rows) {
    binned_codes(train, job->column_info[c], unmixed);
    for (uint32_t r = 0; r < count; r++) codes[r] = unmixed[order[r]];
    if (validate) binned_codes(validate, job->column_info[c], codes + count);
  }
  for (uint32_t r = 0; ok && r < job->rows; r++)
    labels[r] =
        r < count ? gg_chips_data_class(train, order[r]) : gg_chips_data_class(validate, r - count);
  free(unmixed);
  free(order);
  return ok;
}

static uint64_t hash_search(const RuleSearch *search) {
  const RuleJob *job = &search->job;
  const uint32_t sizes[] = {job->classes, job->shaping[0], job->shaping[1], search->max_gates};
  uint64_t hash = XXH3_64bits_withSeed(sizes, sizeof sizes, job->seed);
  hash = XXH3_64bits_withSeed(job->column_info, job->columns * sizeof(BinnedColumn), hash);
  hash = XXH3_64bits_withSeed(job->codes, (size_t)job->columns * job->rows, hash);
  return XXH3_64bits_withSeed(job->labels, job->rows, hash);
}

static bool choose_gates(RuleSearch *search, uint32_t wanted, gg_chips_error *error) {
  uint32_t classes = search->job.classes;
  uint32_t least = classes == 2 ? MOST_GATES_PER_RULE + 2 : MOST_GATES_PER_RULE * classes;
  uint32_t usual = classes == 2 ? GATES_FOR_TWO : GATES_PER_CLASS * classes;
  search->max_gates = wanted ? wanted : MIN_OF(usual, GG_CHIPS_MAX_GATES);
  return search->max_gates >= least ||
         FAIL(error, "rules for %u classes need a limit of at least %u gates", classes, least);
}

RuleSearch *rules_new(gg_chips_engine *engine, const gg_chips_search_options *options,
                      uint32_t holdout, gg_chips_error *error) {
  RuleSearch *search = chips_alloc(1, sizeof *search, error);
  if (!search) return NULL;
  uint32_t classes = options->train->classes;
  RuleJob *job = &search->job;
  *job = (RuleJob){.seed = options->seed, .classes = classes, .voters = classes == 2 ? 1 : classes};
  search->engine = engine;
  search->features = options->train->features;
  fill_odds(job);
  if (choose_gates(search, options->gates, error) && choose_columns(job, options->train, error) &&
      place_rows(job, options, holdout, error)) {
    choose_biases(search);
    search->hash = hash_search(search);
    size_t cells = (size_t)job->tracks * job->voters * job->rows;
    job->scores = chips_alloc(cells, sizeof *job->scores, error);
    job->gradients = chips_alloc(cells, sizeof *job->gradients, error);
    if (job->scores && job->gradients && rules_restore(search, "", 0, error)) return search;
  }
  rules_free(search);
  return NULL;
}

void rules_free(RuleSearch *search) {
  if (!search) return;
  free((void *)search->job.column_info);
  free((void *)search->job.codes);
  free((void *)search->job.labels);
  free(search->job.scores);
  free(search->job.gradients);
  free(search->rounds);
  ballot_clear(&search->ballot);
  free(search);
}
