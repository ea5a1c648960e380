// Takes the generations that a back end reports, and keeps the best chip within the gates.
#include "chips/rules/rules.h"

#include <stdlib.h>
#include <string.h>

#include "chips/backends/backend.h"

// With these, no score and no THRESH gate can outgrow a chip.
enum { MAX_ROUNDS = 10000, MAX_IDLE = 16 };
_Static_assert(MAX_ROUNDS *MAX_POINTS + GG_CHIPS_MAX_GATES * RULE_TESTS < GG_CHIPS_MAX_WIRES, "");

static Round *round_at(const RuleSearch *search, size_t generation) {
  return (Round *)(search->rounds + generation * round_bytes(&search->job));
}

void rules_add_points(const RuleJob *job, const Choices *rules, uint32_t first, uint32_t end) {
  _Static_assert(RULE_TESTS == 4, "the loop names each test, so that it runs on vectors");
  for (size_t voter = 0; voter < (size_t)job->tracks * job->voters; voter++) {
    const unsigned long long *ranks = rules[voter].ranks;
    int32_t points = choice_of(ranks[RULE_TESTS - 1]).points;
    int32_t *restrict scores = job->scores + voter * job->rows;
    CodeRange a = range_of(job, ranks[0]), b = range_of(job, ranks[1]);
    CodeRange c = range_of(job, ranks[2]), d = range_of(job, ranks[3]);
    for (size_t r = first; r < end; r++)
      scores[r] +=
          points & -((int)in_range(a, r) & in_range(b, r) & in_range(c, r) & in_range(d, r));
  }
}

// Brings the host's scores and gradients to the present generation.
static RoundCounts replay(const RuleSearch *search) {
  const RuleJob *job = &search->job;
  for (size_t voter = 0; voter < (size_t)job->tracks * job->voters; voter++) {
    for (uint32_t r = 0; r < job->rows; r++)
      job->scores[voter * job->rows + r] = search->biases[voter % job->voters];
  }
  for (size_t g = 0; g < search->generation; g++)
    rules_add_points(job, round_at(search, g)->rules, 0, job->rows);
  RoundCounts counts = {0};
  for (uint32_t track = 0; track < job->tracks; track++) {
    for (uint32_t r = 0; r < job->rows; r++) judge_row(job, track, r, &counts);
  }
  return counts;
}

static void crown(RuleSearch *search, RoundCounts counts) {
  search->best = (gg_chips_progress){search->generation, counts.train_correct,
                                     counts.validate_correct, search->ballot.gates};
  search->best_loss = counts.validate_loss;
}

static bool add_round(Ballot *ballot, const RuleJob *job, const Round *round,
                      gg_chips_error *error) {
  bool ok = true;
  for (uint32_t v = 0; ok && v < job->voters; v++)
    ok = ballot_add(ballot, v, &round->rules[v], error);
  return ok;
}

static bool accept(RuleSearch *search, const Round *round, gg_chips_error *error) {
  const RuleJob *job = &search->job;
  if (!chips_reserve(&search->rounds, &search->round_capacity, search->generation + 1,
                     round_bytes(job), error) ||
      !add_round(&search->ballot, job, round, error)) {
    return false;
  }
  search->full =
      search->ballot.gates > search->max_gates || search->ballot.terms > GG_CHIPS_MAX_TERMS;
  if (search->full) return true;
  memcpy(round_at(search, search->generation++), round, round_bytes(job));
  search->idle++;
  for (uint32_t v = 0; v < job->voters; v++) {
    if (choice_of(round->rules[v].ranks[RULE_TESTS - 1]).points) search->idle = 0;
  }
  bool validated = job->shaping[job->tracks - 1] < job->rows;
  if (!validated || round->counts.validate_loss < search->best_loss) crown(search, round->counts);
  return true;
}

gg_chips_stop rules_stop(const RuleSearch *search) {
  if (search->full) return GG_CHIPS_STOP_GATES;
  bool spent = search->idle >= MAX_IDLE || search->generation >= MAX_ROUNDS;
  return spent ? GG_CHIPS_STOP_SETTLED : GG_CHIPS_STOP_NONE;
}

gg_chips_progress rules_progress(const RuleSearch *search) {
  gg_chips_progress progress = search->best;
  progress.generation = search->generation;
  return progress;
}

bool rules_report(RuleSearch *search, const SearchRun *run, const Round *round, bool *more,
                  gg_chips_error *error) {
  if (!accept(search, round, error)) return false;
  gg_chips_progress progress = rules_progress(search);
  *more = !search->full && run->observer(&progress, run->context) && !rules_stop(search);
  return true;
}

bool rules_run(RuleSearch *search, const SearchRun *run, gg_chips_error *error) {
  if (!run->generations || rules_stop(search)) return true;
  // A back end may have run past what was accepted, so its scores are never kept.
  if (!search->scores_are_current) replay(search);
  search->scores_are_current = false;
  return search->engine->backend->rules_run(search, run, error);
}

gg_chip *rules_best(const RuleSearch *search, gg_chips_error *error) {
  Ballot ballot;
  bool ok = ballot_start(&ballot, &search->job, search->features, search->biases, error);
  for (size_t g = 0; ok && g < search->best.generation; g++)
    ok = add_round(&ballot, &search->job, round_at(search, g), error);
  gg_chip *chip = ok ? ballot_to_chip(&ballot, error) : NULL;
  ballot_clear(&ballot);
  return chip;
}

static bool is_sound(const RuleJob *job, const char *saved) {
  for (size_t at = sizeof(Round); at < round_bytes(job); at += sizeof(unsigned long long)) {
    unsigned long long rank = 0;
    memcpy(&rank, saved + at, sizeof rank);
    Choice choice = choice_of(rank);
    if (choice.column >= job->columns || choice.bin > job->column_info[choice.column].features ||
        choice.points > MAX_POINTS || (!choice.bin && !choice.holds)) {
      return false;
    }
  }
  return true;
}

bool rules_restore(RuleSearch *search, const char *rounds, size_t size, gg_chips_error *error) {
  size_t step = round_bytes(&search->job);
  bool ok = size % step == 0 && size / step <= MAX_ROUNDS;
  for (size_t at = 0; ok && at < size; at += step) ok = is_sound(&search->job, rounds + at);
  if (!ok) return FAIL(error, "it is damaged");
  search->generation = search->idle = 0;
  search->full = false;
  ballot_clear(&search->ballot);
  Round *round = chips_alloc(1, step, error);
  ok =
      ballot_start(&search->ballot, &search->job, search->features, search->biases, error) && round;
  if (ok) crown(search, replay(search));
  for (size_t at = 0; ok && at < size && !search->full; at += step)
    ok = accept(search, memcpy(round, rounds + at, step), error);
  search->scores_are_current = size == 0;
  free(round);
  return ok;
}
