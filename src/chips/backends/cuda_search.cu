// A generation on the GPU. In `breed`, a block is one individual: its first warp
// proposes and edits with the code that the host uses, and all its threads measure. `crown` then
// updates the champion and writes the journal.
#include "chips/backends/cuda_launch.h"
#include "chips/search/edit.h"

// A node, ready to run. Decoding it once saves every warp some seventy instructions.
struct __align__(16) Step {
  const uint32_t *in[3];
  uint32_t *out;  // null to skip the node
  uint32_t table[8];
};

enum { STEP_BATCH = 128 };

struct Individual {
  Genome genome;
  Move move;
  Counts counts;
  Workspace work;
  Step steps[STEP_BATCH + 1];
  uint32_t stakes[STAKE_ROWS][BREED_THREADS];
  unsigned long long best_rank;
};

// A stretch of the samples, with the nodes' values on it.
struct Stretch {
  const uint32_t *inputs;
  uint32_t *nodes;
  uint32_t input_stride, first_node, words;

  __device__ const uint32_t *input_row(uint32_t row) const {
    return inputs + (size_t)row * input_stride;
  }
  __device__ const uint32_t *row(uint32_t signal) const {
    return signal < first_node ? input_row(signal) : nodes + (signal - first_node) * words;
  }
};

static __device__ void copy_genome(Genome *to, const Genome *from) {
  if (threadIdx.x == 0) to->score = from->score;
  for (uint32_t i = threadIdx.x; i < from->score.count; i += blockDim.x)
    to->nodes[i] = from->nodes[i];
}

static __device__ Step decode(const Stretch &stretch, const Individual &self, uint32_t index,
                              bool flipped) {
  Node node = self.genome.nodes[index];
  uint32_t flags = self.move.flags[index], table = flip_inputs(node.table, flipped ? flags : 0);
  Step step;
  for (int pin = 0; pin < 3; pin++) step.in[pin] = stretch.row(node.in[pin]);
  step.out = flipped && !flags ? nullptr : stretch.nodes + index * stretch.words;
  for (int bit = 0; bit < 8; bit++) step.table[bit] = TABLE_BIT(table, bit);
  return step;
}

static __device__ void run_steps(const Step *steps, uint32_t count, uint32_t word) {
  Step upcoming = steps[0];
#pragma unroll 2
  for (uint32_t i = 1; i <= count; i++) {
    Step step = upcoming;
    upcoming = steps[i];
    if (!step.out) continue;
    uint32_t a = step.in[0][word], b = step.in[1][word], c = step.in[2][word], *t = step.table;
    step.out[word] = SELECT(c, SELECT(b, SELECT(a, t[7], t[6]), SELECT(a, t[5], t[4])),
                            SELECT(b, SELECT(a, t[3], t[2]), SELECT(a, t[1], t[0])));
  }
}

// Returns this thread's word of the output.
static __device__ uint32_t run_genome(const Stretch &stretch, Individual &self, bool flipped) {
  uint32_t count = self.genome.score.count;
  bool has_word = threadIdx.x < stretch.words;
  for (uint32_t first = 0; first < count; first += STEP_BATCH) {
    uint32_t batch = min(count - first, (uint32_t)STEP_BATCH);
    if (threadIdx.x < batch)
      self.steps[threadIdx.x] = decode(stretch, self, first + threadIdx.x, flipped);
    __syncthreads();
    if (has_word) run_steps(self.steps, batch, threadIdx.x);
    __syncthreads();
  }
  return has_word ? stretch.nodes[(count - 1) * stretch.words + threadIdx.x] : 0;
}

// A thread for each word. The rows are those of find_stakes in cpu_search.inc.
static __device__ void find_stakes(const Stretch &stretch, Individual &self) {
  const Move &move = self.move;
  uint32_t word = threadIdx.x, output = run_genome(stretch, self, false);
  uint32_t flipped =
      move.flags[self.genome.score.count - 1] ? run_genome(stretch, self, true) : output;
  if (word >= stretch.words) return;
  uint32_t positive = stretch.input_row(stretch.first_node)[word];
  uint32_t negative = stretch.input_row(stretch.first_node + 1)[word];
  uint32_t wrong = SELECT(output, negative, positive);
  uint32_t matters = wrong ^ SELECT(flipped, negative, positive);
  uint32_t a = stretch.row(move.a)[word], b = stretch.row(move.b)[word];
  self.stakes[0][word] = wrong ^ (matters & stretch.row(move.signal)[word]);
  for (int pair = 0; pair < 4; pair++) {
    self.stakes[pair + 1][word] = matters & (pair & 1 ? a : ~a) & (pair & 2 ? b : ~b);
  }
}

// A warp for each candidate. A stretch's counts fit 16 bits, so two are summed at once.
static __device__ void count_candidates(const Rules &rules, const Stretch &stretch,
                                        Individual &self) {
  uint32_t lane = threadIdx.x % WARP, signals = signal_count(&rules, &self.genome);
  for (uint32_t j = threadIdx.x / WARP; j < self.move.candidates; j += BREED_THREADS / WARP) {
    uint32_t signal = candidate_signal(&self.move, signals, j), packed[2] = {0, 0};
    if (is_downstream(&rules, &self.move, signal)) continue;
    const uint32_t *row = stretch.row(signal);
#pragma unroll 4
    for (uint32_t word = lane; word < stretch.words; word += WARP) {
      uint32_t third = row[word], wrong = self.stakes[0][word];
      for (int pair = 0; pair < 4; pair++) {
        packed[pair / 2] += __popc(wrong ^ (third & self.stakes[pair + 1][word])) << pair % 2 * 16;
      }
    }
    uint32_t low = team_sum(packed[0]), high = team_sum(packed[1]);
    if (lane < 4) self.counts.errors[j][lane] += (lane < 2 ? low : high) >> lane % 2 * 16 & 0xffff;
  }
}

static __device__ void measure(const BreedLaunch &job, Samples samples, Individual &self) {
  const Rules &rules = job.rules;
  uint32_t *nodes = job.scratch + (size_t)blockIdx.x * most_nodes(&rules) * BREED_THREADS;
  for (uint32_t i = threadIdx.x; i < 4 * MAX_CANDIDATES; i += BREED_THREADS) {
    self.counts.errors[i / 4][i % 4] = 0;
  }
  __syncthreads();
  for (uint32_t first = 0; first < samples.words; first += BREED_THREADS) {
    Stretch stretch = {samples.bits + first, nodes, samples.words, rules.first_node,
                       min(samples.words - first, (uint32_t)BREED_THREADS)};
    find_stakes(stretch, self);
    __syncthreads();
    count_candidates(rules, stretch, self);
    __syncthreads();
  }
}

static __device__ void rank_candidates(const Rules &rules, Individual &self, int32_t price) {
  unsigned long long rank = NO_CANDIDATE;
  if (threadIdx.x < self.move.candidates) {
    rank = rank_candidate(&rules, &self.genome, &self.move, &self.counts, threadIdx.x, price);
  }
  for (int step = WARP / 2; step > 0; step /= 2) rank = min(rank, __shfl_xor_sync(~0U, rank, step));
  if (threadIdx.x % WARP == 0 && rank != NO_CANDIDATE) atomicMin(&self.best_rank, rank);
  __syncthreads();
}

extern "C" __global__ void __launch_bounds__(BREED_THREADS)
    breed(const __grid_constant__ BreedLaunch job) {
  __shared__ Individual self;
  const Rules &rules = job.rules;
  bool in_team = threadIdx.x < TEAM;
  int32_t price = wire_price(blockIdx.x);
  uint64_t random = random_stream(&rules, job.generation, blockIdx.x);
  uint32_t parent = select_parent(&rules, job.population, blockIdx.x, &random);
  copy_genome(&self.genome, &job.population[parent]);
  __syncthreads();
  for (int step = 0; step < STEPS_PER_GENERATION; step++) {
    if (in_team) {
      propose_move(&rules, &self.genome, &self.move, &random);
      self.best_rank = NO_CANDIDATE;
    }
    measure(job, job.train, self);
    rank_candidates(rules, self, price);
    if (in_team) {
      finish_move(&rules, &self.genome, &self.move, &self.counts, self.best_rank, price, &random,
                  &self.work);
    }
    __syncthreads();
  }
  if (in_team) propose_nothing(&self.genome, &self.move);
  measure(job, job.validate, self);
  if (threadIdx.x == 0) self.genome.score.validate_errors = self.counts.errors[0][0];
  copy_genome(&job.offspring[blockIdx.x], &self.genome);
}

// Ties go to the lower index, as they do on the host.
static __device__ uint32_t better_of(const Genome *genomes, uint32_t x, uint32_t y) {
  uint32_t low = min(x, y), high = max(x, y);
  return outranks(genomes[high].score, genomes[low].score) ? high : low;
}

extern "C" __global__ void __launch_bounds__(CROWN_THREADS)
    crown(const __grid_constant__ BreedLaunch job) {
  __shared__ uint32_t best[CROWN_THREADS];
  uint32_t mine = 0;
  for (uint32_t i = threadIdx.x; i < job.rules.population; i += CROWN_THREADS) {
    mine = better_of(job.offspring, mine, i);
  }
  best[threadIdx.x] = mine;
  __syncthreads();
  for (uint32_t step = CROWN_THREADS / 2; step > 0; step /= 2) {
    if (threadIdx.x < step) {
      best[threadIdx.x] = better_of(job.offspring, best[threadIdx.x], best[threadIdx.x + step]);
    }
    __syncthreads();
  }
  const Genome *challenger = &job.offspring[best[0]];
  if (__syncthreads_or(outranks(challenger->score, job.champion->score))) {
    copy_genome(job.champion, challenger);
  }
  if (threadIdx.x != 0) return;
  job.journal->champions[job.generation % JOURNAL_LENGTH] = job.champion->score;
  __threadfence_system();
  *(volatile uint64_t *)&job.journal->generations = job.generation + 1;
}
