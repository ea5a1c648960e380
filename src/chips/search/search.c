// Evolution. In a generation, each individual may be replaced by a better one (selection.h), tries
// a few mutations (moves.h, edit.h), and is scored on the validation data. The best ever seen is
// the champion.
#include "chips/search/search.h"

#include <stdlib.h>
#include <string.h>

#include "chips/backends/backend.h"
#include "chips/data/data.h"
#include "chips/search/recipes.h"

enum { DEFAULT_GATES = 256, DEFAULT_POPULATION = 128, MIN_TALLY_FEATURES = 4 };

_Static_assert(MAX_SIGNALS == FIRST_FEATURE + GG_CHIPS_MAX_FEATURES + MAX_TALLIES + MAX_NODES &&
                   2 * MAX_SIGNALS <= UINT16_MAX,
               "every signal must fit a Literal");

static uint32_t ones_in_sample(const gg_chips_data *data, size_t sample) {
  uint32_t ones = 0;
  for (uint32_t f = 0; f < data->features; f++) ones += row_bit(data_row(data, f), sample);
  return ones;
}

// One tally for each way to split the training samples by how many features are set.
static uint32_t choose_tallies(const gg_chips_data *train, uint32_t *k) {
  if (train->features < MIN_TALLY_FEATURES || train->features > MAX_TALLIES) return 0;
  bool seen[MAX_TALLIES + 1] = {0}, any_lower = false;
  for (size_t s = 0; s < train->samples; s++) seen[ones_in_sample(train, s)] = true;
  uint32_t count = 0;
  for (uint32_t ones = 0; ones <= train->features; ones++) {
    if (seen[ones] && any_lower) k[count++] = ones;
    any_lower |= seen[ones];
  }
  return count;
}

static bool make_samples(const CircuitSearch *search, const gg_chips_data *data, Samples *samples,
                         gg_chips_error *error) {
  const Rules *rules = &search->rules;
  size_t words = samples->words = divide_up(data->samples, 16 * 32) * 16;
  size_t row_bytes = words * sizeof(uint32_t);
  uint32_t *bits = chips_alloc(samples_bytes(rules, *samples), 1, error);
  if (!(samples->bits = bits)) return false;
  memset(bits + SIGNAL_TRUE * words, 0xff, row_bytes);
  for (uint32_t f = 0; f < data->features; f++) {
    memcpy(bits + (FIRST_FEATURE + f) * words, data_row(data, f), row_bytes);
  }
  for (uint32_t i = 0; i < 2; i++) {
    memcpy(bits + (rules->first_node + i) * words, data_row(data, data->features + i), row_bytes);
  }
  uint32_t tallies = rules->first_node - rules->first_tally;
  for (size_t s = 0; tallies && s < data->samples; s++) {
    uint32_t ones = ones_in_sample(data, s);
    for (uint32_t t = 0; t < tallies; t++) {
      row_set(bits + (rules->first_tally + t) * words, s, ones >= search->tally_k[t]);
    }
  }
  return true;
}

static uint32_t count_positives(const gg_chips_data *data) {
  uint32_t total = 0;
  for (size_t w = 0; data && w < data->stride; w++) {
    total += __builtin_popcount(data_row(data, data->features)[w]);
  }
  return total;
}

static void set_rules(CircuitSearch *search, const gg_chips_search_options *options) {
  Rules *rules = &search->rules;
  rules->seed = options->seed;
  rules->population = options->population ? options->population : DEFAULT_POPULATION;
  rules->max_gates = options->gates ? options->gates : DEFAULT_GATES;
  rules->first_node = rules->first_tally = FIRST_FEATURE + options->train->features;
  if (!options->no_tallies) rules->first_node += choose_tallies(options->train, search->tally_k);
  for (int table = 0; table < 256; table++) rules->costs[table] = recipes_get()[table].cost;
}

// Everyone starts as the chip that always says false.
static bool make_population(CircuitSearch *search, const gg_chips_search_options *options,
                            gg_chips_error *error) {
  search->champion.score = (Score){.count = 1,
                                   .gates = 1,
                                   .errors = count_positives(options->train),
                                   .validate_errors = count_positives(options->validate)};
  search->champion.nodes[0].table = TABLE_COPY;
  search->population = chips_alloc(search->rules.population, sizeof(Genome), error);
  search->offspring = chips_alloc(search->rules.population, sizeof(Genome), error);
  if (!search->population || !search->offspring) return false;
  for (uint32_t i = 0; i < search->rules.population; i++) search->population[i] = search->champion;
  return true;
}

CircuitSearch *circuit_new(gg_chips_engine *engine, const gg_chips_search_options *options,
                           gg_chips_error *error) {
  if (options->train->classes > 2) {
    chips_set_error(error, "a circuit tells two classes apart, not %u; rules can",
                    options->train->classes);
    return NULL;
  }
  CircuitSearch *search = chips_alloc(1, sizeof *search, error);
  if (!search) return NULL;
  search->engine = engine;
  search->train_samples = options->train->samples;
  search->validate_samples = options->validate ? options->validate->samples : 0;
  set_rules(search, options);
  if (make_samples(search, options->train, &search->train, error) &&
      (!options->validate || make_samples(search, options->validate, &search->validate, error)) &&
      make_population(search, options, error) && engine->backend->search_open(search, error)) {
    return search;
  }
  circuit_free(search);
  return NULL;
}

void circuit_free(CircuitSearch *search) {
  if (!search) return;
  if (search->state) search->engine->backend->search_close(search);
  free((void *)search->train.bits);
  free((void *)search->validate.bits);
  free(search->population);
  free(search->offspring);
  free(search);
}

bool circuit_run(CircuitSearch *search, const SearchRun *run, gg_chips_error *error) {
  return search->engine->backend->search_run(search, run, error);
}

static gg_chips_progress progress_of(const CircuitSearch *search, uint64_t generation,
                                     Score champion) {
  return (gg_chips_progress){generation, search->train_samples - champion.errors,
                             search->validate_samples - champion.validate_errors, champion.gates};
}

gg_chips_progress circuit_progress(const CircuitSearch *search) {
  return progress_of(search, search->generation, search->champion.score);
}

bool search_report(const CircuitSearch *search, const SearchRun *run, uint64_t generation,
                   Score champion) {
  gg_chips_progress progress = progress_of(search, generation, champion);
  return run->observer(&progress, run->context);
}

static void copy_genome(Genome *to, const Genome *from) {
  to->score = from->score;
  memcpy(to->nodes, from->nodes, from->score.count * sizeof(Node));
}

bool search_run_on_host(CircuitSearch *search, const SearchRun *run,
                        bool (*breed)(CircuitSearch *, gg_chips_error *), gg_chips_error *error) {
  for (uint64_t done = 0; done < run->generations; done++) {
    if (!breed(search, error)) return false;
    Genome *next = search->offspring;
    search->offspring = search->population;
    search->population = next;
    for (uint32_t i = 0; i < search->rules.population; i++) {
      if (outranks(next[i].score, search->champion.score)) copy_genome(&search->champion, &next[i]);
    }
    if (!search_report(search, run, ++search->generation, search->champion.score)) break;
  }
  return true;
}

uint64_t search_inherit(CircuitSearch *search, uint32_t individual) {
  uint64_t random = random_stream(&search->rules, search->generation, individual);
  uint32_t parent = select_parent(&search->rules, search->population, individual, &random);
  copy_genome(&search->offspring[individual], &search->population[parent]);
  return random;
}

void search_finish_move(CircuitSearch *search, uint32_t individual, const Move *move,
                        const Counts *counts, uint64_t *random) {
  const Rules *rules = &search->rules;
  Genome *genome = &search->offspring[individual];
  int32_t price = wire_price(individual);
  uint64_t best = NO_CANDIDATE;
  for (uint32_t candidate = 0; candidate < move->candidates; candidate++) {
    uint64_t rank = rank_candidate(rules, genome, move, counts, candidate, price);
    best = MIN_OF(best, rank);
  }
  Workspace work;
  finish_move(rules, genome, move, counts, best, price, random, &work);
}
