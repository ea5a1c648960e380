// The rules so far, with equal ones made one, as the chip that they become.
#pragma once

#include "chips/rules/rule.h"
#include "chips/support.h"

typedef struct {
  uint32_t literals[RULE_TESTS];  // 2 * feature + whether it is negated; rising
  uint32_t size;
  int32_t points;
} Term;

typedef struct {
  Term *terms;
  size_t count, capacity;
  int32_t bias;
} VoterTerms;

typedef struct {
  uint32_t features, classes;
  const BinnedColumn *columns;
  VoterTerms voters[GG_CHIPS_MAX_CLASSES];
  uint32_t *negations;  // for each feature, how many terms read it through a NOT
  uint32_t gates, terms;
} Ballot;

// Call ballot_clear whether or not this succeeds.
bool ballot_start(Ballot *ballot, const RuleJob *job, uint32_t features, const int32_t *biases,
                  gg_chips_error *error);
void ballot_clear(Ballot *ballot);
bool ballot_add(Ballot *ballot, uint32_t voter, const Choices *rule, gg_chips_error *error);
// Has ballot->gates gates, and no encoding.
gg_chip *ballot_to_chip(const Ballot *ballot, gg_chips_error *error);
