// A search for rules. The host keeps every generation's choices, and all else follows from those:
// the scores that a back end starts from, the best chip and the saved state.
#pragma once

#include "chips/rules/ballot.h"
#include "chips/search/search.h"

// A generation, as back ends report it and as it is saved.
typedef struct {
  RoundCounts counts;
  Choices rules[];  // for each voter of each track
} Round;

typedef struct {
  gg_chips_engine *engine;
  RuleJob job;  // with the host's memory
  uint32_t features, max_gates;
  int32_t biases[GG_CHIPS_MAX_CLASSES];
  uint64_t hash;  // of the data and the options

  char *rounds;
  size_t generation, round_capacity;
  Ballot ballot;           // of track 0
  uint32_t idle;           // generations since it last gave a point
  bool full;               // the next generation would not fit
  gg_chips_progress best;  // with the generation that it comes from
  uint64_t best_loss;
  bool scores_are_current;  // and the gradients, in `job`
} RuleSearch;

static inline size_t round_bytes(const RuleJob *job) {
  return sizeof(Round) + (size_t)job->tracks * job->voters * sizeof(Choices);
}

// `holdout` is the percentage of the training rows that a twin keeps out.
RuleSearch *rules_new(gg_chips_engine *engine, const gg_chips_search_options *options,
                      uint32_t holdout, gg_chips_error *error);
void rules_free(RuleSearch *search);
bool rules_run(RuleSearch *search, const SearchRun *run, gg_chips_error *error);
gg_chips_stop rules_stop(const RuleSearch *search);
gg_chips_progress rules_progress(const RuleSearch *search);
gg_chip *rules_best(const RuleSearch *search, gg_chips_error *error);
// Takes rounds that were saved with the same hash.
bool rules_restore(RuleSearch *search, const char *rounds, size_t size, gg_chips_error *error);

// For back ends, which report each generation in order until *more is false.
bool rules_report(RuleSearch *search, const SearchRun *run, const Round *round, bool *more,
                  gg_chips_error *error);
// Adds the points of each voter's rule to its scores, for these rows.
void rules_add_points(const RuleJob *job, const Choices *rules, uint32_t first, uint32_t end);
