// Many classes get a score each. Two get one THRESH gate, so that the chip is plain CHIP v0: a rule
// is wired to it once for each point, through a NOT if the points are negative.
#include "chips/rules/ballot.h"

#include <stdlib.h>
#include <string.h>

#include "chips/model/chip.h"

bool ballot_start(Ballot *ballot, const RuleJob *job, uint32_t features, const int32_t *biases,
                  gg_chips_error *error) {
  *ballot = (Ballot){.features = features,
                     .classes = job->classes,
                     .columns = job->column_info,
                     .negations = chips_alloc(features, sizeof(uint32_t), error),
                     .gates = job->classes == 2};
  for (uint32_t v = 0; v < job->voters; v++) ballot->voters[v].bias = biases[v];
  return ballot->negations != NULL;
}

void ballot_clear(Ballot *ballot) {
  for (size_t v = 0; v < COUNT_OF(ballot->voters); v++) free(ballot->voters[v].terms);
  free(ballot->negations);
}

// A later test narrows the rule, so an earlier one on its column may have nothing left to say.
static bool is_outdone(const Ballot *ballot, const Choices *rule, int test) {
  Choice own = choice_of(rule->ranks[test]);
  bool categorical = ballot->columns[own.column].categorical;
  for (int later = test + 1; later < RULE_TESTS; later++) {
    Choice other = choice_of(rule->ranks[later]);
    if (!other.bin || other.column != own.column) continue;
    if (categorical ? other.holds && !own.holds && other.bin != own.bin
                    : other.holds == own.holds && (other.bin > own.bin) == own.holds) {
      return true;
    }
  }
  return false;
}

static Term term_of(const Ballot *ballot, const Choices *rule) {
  Term term = {0};
  for (int test = 0; test < RULE_TESTS; test++) {
    Choice choice = choice_of(rule->ranks[test]);
    if (!choice.bin || is_outdone(ballot, rule, test)) continue;
    uint32_t literal = 2 * (ballot->columns[choice.column].first + choice.bin - 1) + !choice.holds;
    uint32_t at = term.size++;
    for (; at > 0 && term.literals[at - 1] > literal; at--)
      term.literals[at] = term.literals[at - 1];
    term.literals[at] = literal;
  }
  return term;
}

static bool is_inverted(const Ballot *ballot, const Term *term) {
  return ballot->classes == 2 && term->points < 0;
}

// A lone test is inverted where it is read, and needs no gate.
static uint32_t literal_read(const Ballot *ballot, const Term *term, uint32_t i) {
  return term->literals[i] ^ (term->size == 1 && is_inverted(ballot, term));
}

static void count_gates(Ballot *ballot, const Term *term, int change) {
  if (!term->points) return;
  ballot->terms += change;
  if (term->size > 1) ballot->gates += change * (1 + is_inverted(ballot, term));
  for (uint32_t i = 0; i < term->size; i++) {
    uint32_t literal = literal_read(ballot, term, i), *readers = &ballot->negations[literal / 2];
    if (literal % 2 == 0) continue;
    ballot->gates -= *readers > 0;
    *readers += change;
    ballot->gates += *readers > 0;
  }
}

bool ballot_add(Ballot *ballot, uint32_t voter, const Choices *rule, gg_chips_error *error) {
  VoterTerms *own = &ballot->voters[voter];
  Term new = term_of(ballot, rule);
  int32_t points = choice_of(rule->ranks[RULE_TESTS - 1]).points;
  if (!new.size) own->bias += points;
  if (!new.size || !points) return true;
  size_t at = 0;
  while (at < own->count && memcmp(&own->terms[at], &new, offsetof(Term, points)) != 0) at++;
  if (!chips_reserve(&own->terms, &own->capacity, at + 1, sizeof(Term), error)) return false;
  if (at == own->count) own->terms[own->count++] = new;
  count_gates(ballot, &own->terms[at], -1);
  own->terms[at].points += points;
  count_gates(ballot, &own->terms[at], 1);
  return true;
}

typedef struct {
  const Ballot *ballot;
  ChipBuilder chip;
  uint32_t *inverses;  // each feature's NOT gate, or 0
  bool ok;
} Wiring;

static uint32_t wire_gate(Wiring *out, gg_gate_kind kind, const uint32_t *inputs, uint32_t count) {
  for (uint32_t i = 0; i < count; i++) out->ok &= builder_add_input(&out->chip, inputs[i], NULL);
  out->ok &= builder_add_gate(&out->chip, kind, 0, NULL);
  return out->chip.features + out->chip.gate_count - 1;
}

static uint32_t wire_term(Wiring *out, const Term *term) {
  uint32_t inputs[RULE_TESTS] = {0};
  for (uint32_t i = 0; i < term->size; i++) {
    uint32_t literal = literal_read(out->ballot, term, i), feature = literal / 2;
    if (literal % 2 && !out->inverses[feature])
      out->inverses[feature] = wire_gate(out, GG_GATE_NOT, &feature, 1);
    inputs[i] = literal % 2 ? out->inverses[feature] : feature;
  }
  if (term->size == 1) return inputs[0];
  uint32_t all = wire_gate(out, GG_GATE_AND, inputs, term->size);
  return is_inverted(out->ballot, term) ? wire_gate(out, GG_GATE_NOT, &all, 1) : all;
}

// Turns the terms into a gate that is true if the score is above 0.
static void wire_threshold(Wiring *out, int32_t bias) {
  int32_t k = 1 - bias;
  for (size_t t = 0; t < out->chip.term_count; t++) {
    gg_term term = out->chip.terms[t];
    k -= MIN_OF(term.weight, 0);
    for (int i = abs(term.weight); i > 0; i--)
      out->ok &= builder_add_input(&out->chip, term.signal, NULL);
  }
  out->ok &= builder_add_gate(&out->chip, GG_GATE_THRESH, MAX_OF(k, 0), NULL);
}

gg_chip *ballot_to_chip(const Ballot *ballot, gg_chips_error *error) {
  Wiring out = {ballot,
                {.features = ballot->features},
                chips_alloc(ballot->features, sizeof(uint32_t), error),
                true};
  if (!out.inverses) return NULL;
  bool two = ballot->classes == 2;
  for (const VoterTerms *own = ballot->voters; own < ballot->voters + (two ? 1 : ballot->classes);
       own++) {
    for (size_t t = 0; t < own->count; t++) {
      const Term *term = &own->terms[t];
      if (term->points)
        out.ok &= builder_add_term(&out.chip, term->points, wire_term(&out, term), NULL);
    }
    if (two) wire_threshold(&out, own->bias);
    if (!two) builder_add_score(&out.chip, own->bias);
  }
  if (!out.ok) chips_set_error(error, "out of memory");
  uint32_t last = ballot->features + out.chip.gate_count - 1;
  gg_chip *chip = out.ok ? builder_finish(&out.chip, last, error) : NULL;
  builder_clear(&out.chip);
  free(out.inverses);
  return chip;
}
