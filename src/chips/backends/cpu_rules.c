// Rules on the CPU. A thread grows one voter's rule, keeping a list of the rows that still pass;
// then the threads share out the rows to bring their gradients up to date.
#include <stdlib.h>
#include <string.h>

#include "chips/backends/cpu_rules.h"

enum { ROWS_PER_TASK = 1024, LEAST_SHARED_WORK = 1 << 15 };

// A GradientSum as one number, so that a row takes one addition.
typedef int64_t Packed;

typedef struct {
  const RuleJob *job;
  uint64_t generation;
  Round *round;
  size_t window;  // each thread has this many of the next two
  uint32_t *rows;
  Packed *gradients;
} Generation;

static unsigned long long best_in_column(const RuleJob *job, uint32_t column, const uint32_t *rows,
                                         const Packed *gradients, uint32_t count) {
  const uint8_t *codes = job->codes + (size_t)column * job->rows;
  // Two sets of bins, so that neighbours in one bin don't wait for each other.
  Packed packed[2][BINS] = {{0}};
  for (uint32_t i = 0; i + 1 < count; i += 2) {
    packed[0][codes[rows[i]]] += gradients[i];
    packed[1][codes[rows[i + 1]]] += gradients[i + 1];
  }
  if (count % 2) packed[0][codes[rows[count - 1]]] += gradients[count - 1];
  BinnedColumn info = job->column_info[column];
  GradientSum bins[BINS], all = {0}, below = {0};
  for (uint32_t bin = 0; bin <= info.features; bin++) {
    Packed sum = packed[0][bin] + packed[1][bin];
    bins[bin] = (GradientSum){(int32_t)(sum >> 32), (int32_t)(sum & INT32_MAX)};
    all = add_sums(all, bins[bin]);
  }
  unsigned long long best = 0;
  for (uint32_t bin = 0; bin <= info.features; bin++) {
    unsigned long long rank = rank_bin(bins, all, below, info, column, bin);
    best = MAX_OF(best, rank);
    below = add_sums(below, bins[bin]);
  }
  return best;
}

static void grow_rule(void *context, size_t voter, uint32_t worker) {
  const Generation *now = context;
  const RuleJob *job = now->job;
  uint32_t *rows = now->rows + worker * now->window;
  Packed *gradients = now->gradients + worker * now->window;
  Window window = window_of(job, now->generation, voter);
  for (uint32_t i = 0; i < window.count; i++) {
    rows[i] = window_row(window, i);
    Gradient gradient = job->gradients[voter * job->rows + rows[i]];
    gradients[i] = gradient.pull * ((Packed)1 << 32) + gradient.stiffness;
  }
  for (uint32_t test = 0, count = window.count; test < RULE_TESTS; test++) {
    unsigned long long best = 0;
    for (uint32_t i = 0; i < job->tried; i++) {
      uint32_t column = tried_column(job, now->generation, voter, test, i);
      unsigned long long rank = best_in_column(job, column, rows, gradients, count);
      best = MAX_OF(best, rank);
    }
    now->round->rules[voter].ranks[test] = best;
    CodeRange range = range_of(job, best);
    uint32_t kept = 0;
    for (uint32_t i = 0; test + 1 < RULE_TESTS && i < count; i++) {
      gradients[kept] = gradients[i];
      rows[kept] = rows[i];
      kept += in_range(range, rows[i]);
    }
    count = kept;
  }
}

static void update_rows(void *context, size_t task, uint32_t worker) {
  (void)worker;
  const Generation *now = context;
  const RuleJob job = *now->job;
  uint32_t first = task * ROWS_PER_TASK, end = MIN_OF(first + ROWS_PER_TASK, job.rows);
  rules_add_points(&job, now->round->rules, first, end);
  RoundCounts own = {0}, *all = &now->round->counts;
  for (uint32_t track = 0; track < job.tracks; track++) {
    for (uint32_t row = first; row < end; row++) judge_row(&job, track, row, &own);
  }
  __atomic_fetch_add(&all->train_correct, own.train_correct, __ATOMIC_RELAXED);
  __atomic_fetch_add(&all->validate_correct, own.validate_correct, __ATOMIC_RELAXED);
  __atomic_fetch_add(&all->validate_loss, own.validate_loss, __ATOMIC_RELAXED);
}

bool cpu_rules_run_on(Pool *pool, uint32_t threads, RuleSearch *search, const SearchRun *run,
                      gg_chips_error *error) {
  const RuleJob *job = &search->job;
  size_t voters = (size_t)job->tracks * job->voters, window = MIN_OF(job->rows, WINDOW_ROWS);
  if (voters * window * job->tried < LEAST_SHARED_WORK) pool = NULL;
  Generation now = {.job = job,
                    .round = chips_alloc(1, round_bytes(job), error),
                    .window = window,
                    .rows = chips_alloc(threads * window, sizeof(uint32_t), error),
                    .gradients = chips_alloc(threads * window, sizeof(Packed), error)};
  bool ok = now.round && now.rows && now.gradients, more = true;
  for (uint64_t done = 0; ok && more && done < run->generations; done++) {
    now.generation = search->generation;
    now.round->counts = (RoundCounts){0};
    pool_run(pool, voters, grow_rule, &now);
    pool_run(pool, divide_up(job->rows, ROWS_PER_TASK), update_rows, &now);
    ok = rules_report(search, run, now.round, &more, error);
  }
  free(now.round);
  free(now.rows);
  free(now.gradients);
  return ok;
}
