// One generation of rules: choose_test for each test in turn, then update_rows, then publish.
#include "chips/backends/cuda_launch.h"

// A block weighs one column for one voter. Each warp has its own bins, so that fewer rows meet in
// one.
extern "C" __global__ void __launch_bounds__(RULE_THREADS)
    choose_test(const __grid_constant__ RuleLaunch launch) {
  enum { WARPS = RULE_THREADS / WARP };
  __shared__ GradientSum bins[WARPS][BINS];
  const RuleJob *job = &launch.job;
  uint32_t voter = blockIdx.x / job->tried;
  uint32_t column =
      tried_column(job, launch.generation, voter, launch.test, blockIdx.x % job->tried);
  unsigned long long *ranks = launch.rules[voter].ranks;
  for (uint32_t i = threadIdx.x; i < WARPS * BINS; i += RULE_THREADS)
    bins[i / BINS][i % BINS] = {0, 0};
  CodeRange earlier[RULE_TESTS - 1];
#pragma unroll
  for (uint32_t t = 0; t < RULE_TESTS - 1; t++)
    earlier[t] = t < launch.test ? range_of(job, ranks[t]) : CodeRange{job->codes, 0, 255};
  __syncthreads();

  const uint8_t *codes = job->codes + (size_t)column * job->rows;
  const Gradient *gradients = job->gradients + (size_t)voter * job->rows;
  GradientSum *own = bins[threadIdx.x / WARP];
  Window window = window_of(job, launch.generation, voter);
#pragma unroll 4
  for (uint32_t i = threadIdx.x; i < window.count; i += RULE_THREADS) {
    uint32_t row = window_row(window, i), code = codes[row];
    Gradient gradient = gradients[row];
    bool passes = true;
#pragma unroll
    for (uint32_t t = 0; t < RULE_TESTS - 1; t++) passes &= in_range(earlier[t], row);
    if (!passes) continue;
    atomicAdd(&own[code].pull, (int)gradient.pull);
    atomicAdd(&own[code].stiffness, (int)gradient.stiffness);
  }
  __syncthreads();

  uint32_t bin = threadIdx.x;
  for (int w = 1; bin < BINS && w < WARPS; w++) bins[0][bin] = add_sums(bins[0][bin], bins[w][bin]);
  __syncthreads();
  if (bin < BINS) {
    GradientSum all = {0, 0}, below = {0, 0};
    for (uint32_t b = 0; b < BINS; b++) {
      if (b == bin) below = all;
      all = add_sums(all, bins[0][b]);
    }
    unsigned long long rank = rank_bin(bins[0], all, below, job->column_info[column], column, bin);
    for (int step = WARP / 2; step > 0; step /= 2)
      rank = max(rank, __shfl_xor_sync(~0U, rank, step));
    if (bin % WARP == 0) atomicMax(&ranks[launch.test], rank);
  }
}

static __device__ void add_count(unsigned long long *total, unsigned long long count) {
  for (int step = WARP / 2; step > 0; step /= 2) count += __shfl_xor_sync(~0U, count, step);
  if (threadIdx.x % WARP == 0 && count) atomicAdd(total, count);
}

// A thread takes one row of one track.
extern "C" __global__ void __launch_bounds__(UPDATE_THREADS)
    update_rows(const __grid_constant__ RuleLaunch launch) {
  __shared__ CodeRange ranges[MAX_VOTERS][RULE_TESTS];
  __shared__ int32_t points[MAX_VOTERS];
  const RuleJob *job = &launch.job;
  uint32_t track = blockIdx.x % job->tracks;
  uint32_t row = blockIdx.x / job->tracks * UPDATE_THREADS + threadIdx.x;
  for (uint32_t i = threadIdx.x; i < job->voters * RULE_TESTS; i += UPDATE_THREADS) {
    uint32_t voter = i / RULE_TESTS, test = i % RULE_TESTS;
    unsigned long long rank = launch.rules[track * job->voters + voter].ranks[test];
    ranges[voter][test] = range_of(job, rank);
    if (test == RULE_TESTS - 1) points[voter] = choice_of(rank).points;
  }
  __syncthreads();
  RoundCounts counts = {0, 0, 0};
  if (row < job->rows) {
    for (uint32_t voter = 0; voter < job->voters; voter++) {
      bool passes = true;
      for (int t = 0; t < RULE_TESTS; t++) passes &= in_range(ranges[voter][t], row);
      if (passes)
        job->scores[(size_t)(track * job->voters + voter) * job->rows + row] += points[voter];
    }
    judge_row(job, track, row, &counts);
  }
  add_count(&launch.counts->train_correct, counts.train_correct);
  add_count(&launch.counts->validate_correct, counts.validate_correct);
  add_count(&launch.counts->validate_loss, counts.validate_loss);
}

// Moves the round, which starts with its counts, to the journal, and leaves zeros for the next.
extern "C" __global__ void __launch_bounds__(UPDATE_THREADS)
    publish(const __grid_constant__ RuleLaunch launch) {
  unsigned long long *round = (unsigned long long *)launch.counts;
  unsigned long long *entry =
      launch.journal + 1 + launch.generation % RULE_JOURNAL_LENGTH * launch.round_words;
  for (uint32_t i = threadIdx.x; i < launch.round_words; i += UPDATE_THREADS) {
    entry[i] = round[i];
    round[i] = 0;
  }
  __threadfence_system();
  __syncthreads();
  if (threadIdx.x == 0) *(volatile unsigned long long *)launch.journal = launch.generation + 1;
}
